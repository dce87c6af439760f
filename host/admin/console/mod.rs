//! What the console's pages ask for, beside what the API does.
