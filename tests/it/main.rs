//! Tests through the real binary, built as one program to keep linking short.

mod access;
mod calls;
mod console;
mod crawl;
mod eval;
mod files;
mod mcp;
mod models;
mod policy;
mod ranking;
mod render;
mod replicas;
mod review;
mod select;
mod service;
mod storage;
mod support;
