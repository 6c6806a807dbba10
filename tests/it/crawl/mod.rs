//! Crawling.
