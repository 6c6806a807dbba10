//! Accuracy and cost on labelled requests.
