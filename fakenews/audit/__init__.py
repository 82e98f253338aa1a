"""Data set statistics and label leakage detection."""
