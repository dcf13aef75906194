//! Coding tasks in Harbor's format: mining and grading.
