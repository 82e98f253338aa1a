"""Invented fact-checks in the formats that publishers use."""

import json
import zlib


def make_review(claim, url, rating="False"):
    return {
        "@context": "http://schema.org",
        "@type": "ClaimReview",
        "author": {"@type": "Organization", "name": "Example Checks"},
        "claimReviewed": claim,
        "datePublished": "2026-05-04",
        "itemReviewed": {
            "author": {"name": "A Claimant"},
            "datePublished": "2020-01-01",
            "url": "https://hoax.example",
        },
        "reviewRating": {"@type": "Rating", "ratingValue": "5", "alternateName": rating},
        "sdPublisher": {"@type": "Organization", "name": "A Markup Tool"},
        "url": url,
    }


def make_review_page(json_ld):
    return f'<!doctype html><html><head><script type="application/ld+json">{json.dumps(json_ld)}</script></head>'


def make_data_feed(*items):
    """Return a Data Commons feed with one element for each of `items`, which is a list of reviews or None."""
    elements = [{"@type": "DataFeedItem", "item": item} for item in items]
    return json.dumps({"@context": "http://schema.org", "@type": "DataFeed", "dataFeedElement": elements})


def make_rss(titles_by_url):
    items = "".join(
        f"<item><title>{title}</title><link>{url}</link><pubDate>Tue, 05 May 2026 10:00:00 GMT</pubDate></item>"
        for url, title in titles_by_url.items()
    )
    return f'<?xml version="1.0"?><rss version="2.0"><channel><title>Checks</title>{items}</channel></rss>'


def serve_with_etag(content, statuses, content_type="application/json"):
    """Return a page for a `site` that honors If-None-Match, and appends each response's status to `statuses`."""
    etag = f'"{zlib.crc32(content.encode())}"'

    def send_response(handler):
        statuses.append(304 if handler.headers["If-None-Match"] == etag else 200)
        handler.send_content(content if statuses[-1] == 200 else "", statuses[-1], content_type=content_type, etag=etag)

    return send_response
