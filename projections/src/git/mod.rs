//! One git commit per write.
