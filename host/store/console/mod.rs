//! What the console reads, beside what the API does.
