use std::collections::BTreeMap;
use std::fmt;

/// The variables that prill itself reads: the process's, over those of its home's `.env`.
/// It is passed around as a value, so no test has to change the process's environment.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// The value without surrounding white space. An empty one counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn over(&self, mut weaker: Self) -> Self {
        for (name, value) in &self.0 {
            if self.get(name).is_some() || !weaker.0.contains_key(name) {
                weaker.0.insert(name.clone(), value.clone());
            }
        }
        weaker
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.names()).finish()
    }
}
