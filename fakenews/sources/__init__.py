"""Read articles from URLs, feeds, documents, mail, chat exports and images."""
