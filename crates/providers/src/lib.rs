//! From settings to a model that answers: the registry, keys and local servers.
