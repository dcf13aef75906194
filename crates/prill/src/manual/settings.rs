use prill_config::{Described, describe};
use serde_json::Value;

use super::{heading, table};

const PROFILE: &str = "models.profiles.NAME.";

pub fn page() -> String {
    let all = describe();
    let mut page = heading("All settings", "the types behind `prill config describe`");
    page += "\n[Settings](../settings.md) explains the layers and the files. `NAME` stands for a name of yours, and \
             `N` for a place in a list. The last column says whether a project's own file may set the key \
             before you [trust](../trust.md) it.\n";
    for keys in all.chunk_by(|one, next| section(one) == section(next)) {
        page += &format!("\n## {}\n", section(&keys[0]));
        let (copies, own): (Vec<_>, Vec<_>) = keys.iter().partition(|key| key.key.starts_with(PROFILE));
        let rows = own.into_iter().map(|key| row(key, keys));
        page += &table(["Key", "Type", "Default", "Meaning", "Before trust"], rows);
        if !copies.is_empty() {
            page += &profile_keys(&copies);
        }
    }
    page
}

fn section(key: &Described) -> &str {
    key.key.split('.').next().unwrap()
}

fn row(key: &Described, section: &[Described]) -> [String; 5] {
    let default = match &key.default {
        Value::Null => String::new(),
        Value::String(text) if !text.is_empty() => format!("`{text}`"),
        Value::Number(number) => format!("`{}`", number.as_f64().unwrap()),
        value => format!("`{value}`"),
    };
    let below = format!("{}.", key.key);
    let varies = section.iter().any(|it| it.key.starts_with(&below) && it.before_trust != key.before_trust);
    let before_trust = if varies { "by key" } else { key.before_trust };
    [
        format!("`{}`", key.key),
        short_kind(&key.kind),
        default,
        key.description.clone(),
        before_trust.to_owned(),
    ]
}

/// An upper bound that only keeps a number from overflowing is no news.
fn short_kind(kind: &str) -> String {
    let kind =
        kind.replace("a map of `key: value` lines", "map").replace("a list, each item ", "list, each ");
    let kind = kind.replace("a whole number", "integer").replace("a number", "number");
    match kind.rsplit_once(" to ") {
        Some((start, most)) if most.parse::<f64>().is_ok_and(|most| most >= 2e9) => start.to_owned(),
        _ => kind,
    }
}

/// They mean what they do under `app`, so they are only named.
fn profile_keys(keys: &[&Described]) -> String {
    let names = |is_wanted: fn(&Described) -> bool| {
        let names = keys.iter().filter(|key| is_wanted(key)).map(|key| &key.key[PROFILE.len()..]);
        names
            .filter(|name| !name.contains('.') || name.starts_with("context."))
            .collect::<Vec<_>>()
            .join("`, `")
    };
    format!(
        "\nA profile, `models.profiles.NAME`, takes these keys of [`app`](#app): `{}`.\n\n\
         Before trust, a project may set only these, and only in a profile that you have: `{}`.\n",
        names(|_| true),
        names(|key| key.before_trust != "no"),
    )
}
