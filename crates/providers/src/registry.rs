//! The generated tables. Their lines are sorted and searched in place, so a look-up reads a few
//! pages of the binary and parses one row.

use prill_llm::{Price, WireKind};

use crate::ModelInfo;
use crate::provider::{BUILT_IN, Kind, Provider};

static PROVIDERS: &str = include_str!("../data/providers.tsv");
static MODELS: &str = include_str!("../data/models.tsv");

/// What Bedrock puts before a model's id to name an inference profile.
const REGIONS: [&str; 9] = ["", "global.", "us.", "eu.", "apac.", "au.", "jp.", "ca.", "us-gov."];

pub(crate) struct Row {
    pub info: ModelInfo,
    /// Where these are not the provider's own.
    pub wire: Option<WireKind>,
    pub url: Option<&'static str>,
    /// An older model or an alias, which is not offered.
    is_unlisted: bool,
}

pub(crate) fn provider(name: &str) -> Option<Provider> {
    row(PROVIDERS, &name.to_ascii_lowercase()).map(read_provider)
}

pub(crate) fn providers() -> impl Iterator<Item = Provider> {
    providers_mentioning("")
}

/// The providers whose row has `text` anywhere in it.
pub(crate) fn providers_mentioning(text: &str) -> impl Iterator<Item = Provider> {
    PROVIDERS.lines().skip(1).filter(move |line| line.contains(text)).map(read_provider)
}

/// The model's row, or else that of the same model without its ARN, its date or its region.
pub(crate) fn model(provider: &str, id: &str) -> Option<Row> {
    let find = |id: &str| row(MODELS, &format!("{provider}\t{id}"));
    let name = match id.rsplit_once('/') {
        Some((start, name)) if start == "models" || start.starts_with("arn:") => name,
        _ => id,
    };
    let in_any_region = || {
        let bare = REGIONS[1..].iter().find_map(|region| name.strip_prefix(region)).unwrap_or(name);
        REGIONS.iter().find_map(|region| find(&format!("{region}{bare}")))
    };
    find(id).or_else(|| find(name)).or_else(|| find(undated(name))).or_else(in_any_region).map(read_model)
}

/// Without an ending such as `-2025-08-07`, `@20250929` or `-20250929-v1:0`.
fn undated(id: &str) -> &str {
    fn without<'a>(id: &'a str, shape: &str) -> &'a str {
        let fits = |end: &str| {
            end.bytes().zip(shape.bytes()).all(|(b, s)| b == s || s == b'#' && b.is_ascii_digit())
        };
        let parts = id.len().checked_sub(shape.len()).and_then(|at| id.split_at_checked(at));
        parts.filter(|(_, end)| fits(end)).map_or(id, |(start, _)| start)
    }
    ["-v#:#", "-20##-##-##", "-20######"].into_iter().fold(id.split('@').next().unwrap_or(id), without)
}

pub(crate) fn models(provider: &str) -> impl Iterator<Item = ModelInfo> {
    let start = format!("{provider}\t");
    let lines = from(MODELS, &start).lines();
    lines
        .take_while(move |line| line.starts_with(&start))
        .map(read_model)
        .filter(|row| !row.is_unlisted)
        .map(|row| row.info)
}

/// Who makes the model, and what they say of it.
pub(crate) fn maker(id: &str) -> Option<(&'static str, ModelInfo)> {
    BUILT_IN.makers.iter().find_map(|maker| Some((maker.as_str(), model(maker, id)?.info)))
}

/// The limits of a known model under a name that another host gives it, such as `openai/gpt-5`,
/// `us.anthropic.claude-opus-5` or `claude-opus-5@20260101`.
pub(crate) fn limits_anywhere(id: &str) -> Option<ModelInfo> {
    let name = id.rsplit('/').next()?.split('@').next()?;
    let endings = name.match_indices('.').map(|(dot, _)| &name[dot + 1..]);
    let hyphenated = || maker(&name.replace('.', "-"));
    let (_, info) = [name].into_iter().chain(endings.take(2)).find_map(maker).or_else(hyphenated)?;
    Some(ModelInfo { price: None, ..info })
}

/// The line whose first cells are `key`.
fn row(table: &'static str, key: &str) -> Option<&'static str> {
    let line = from(table, key).lines().next()?;
    let rest = line.strip_prefix(key)?;
    (rest.is_empty() || rest.starts_with('\t')).then_some(line)
}

/// `table` from its first line that does not sort before `key`.
fn from(table: &'static str, key: &str) -> &'static str {
    let bytes = table.as_bytes();
    let line_end =
        |at: usize| bytes[at..].iter().position(|&b| b == b'\n').map_or(bytes.len(), |n| at + n + 1);
    let (mut low, mut high) = (line_end(0), bytes.len());
    while low < high {
        let middle = low.midpoint(high);
        let start = bytes[low..middle].iter().rposition(|&b| b == b'\n').map_or(low, |n| low + n + 1);
        if &bytes[start..line_end(start)] < key.as_bytes() {
            low = line_end(start);
        } else {
            high = start;
        }
    }
    &table[low..]
}

fn cells<const N: usize>(line: &str) -> [Option<&str>; N] {
    let mut cells = line.split('\t');
    std::array::from_fn(|_| cells.next().filter(|cell| !cell.is_empty()))
}

fn read_wire(name: Option<&str>) -> Option<WireKind> {
    serde_json::from_value(name?.into()).ok()
}

fn read_provider(line: &str) -> Provider {
    let [name, title, wire, url, key_variable, default_model] = cells(line);
    let mut provider =
        Provider::new(name.unwrap_or_default(), title.unwrap_or_default(), Kind::Hosted, key_variable);
    provider.wire = read_wire(wire).unwrap_or_default();
    provider.url = url.map(str::to_owned);
    provider.default_model = default_model.map(str::to_owned);
    provider
}

fn read_model(line: &'static str) -> Row {
    let [_, id, window, limit, tools, vision, reasoning, input, output, read, write, wire, url, unlisted] =
        cells(line);
    let [context_window, max_output_tokens] = [window, limit].map(|cell| cell?.parse().ok());
    let [tools, vision, reasoning] = [tools, vision, reasoning].map(|cell| cell.map(|cell| cell == "1"));
    let [input, output, cache_read, cache_write] =
        [input, output, read, write].map(|cell| cell?.parse().ok());
    let price = input.zip(output).map(|(input, output)| Price { input, output, cache_read, cache_write });
    let named = ModelInfo::named(id.unwrap_or_default());
    let info = ModelInfo { context_window, max_output_tokens, tools, vision, reasoning, price, ..named };
    Row { info, wire: read_wire(wire), url, is_unlisted: unlisted.is_some() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_and_nothing_else() {
        for line in MODELS.lines().skip(1) {
            let [Some(provider), Some(id)] = cells(line) else { panic!("{line}") };
            assert_eq!(row(MODELS, &format!("{provider}\t{id}")), Some(line));
        }
        for listed in providers() {
            assert_eq!(provider(&listed.name).map(|found| found.url), Some(listed.url));
        }
        for name in ["", "#", "fireworks", "zzzz", "語"] {
            assert!(provider(name).is_none(), "{name}");
        }
        assert!(model("openai", "gpt-").is_none());
    }

    #[test]
    fn every_default_model_is_in_the_registry() {
        for provider in BUILT_IN.providers.iter().cloned().chain(providers()) {
            if let Some(id) = &provider.default_model {
                let info = model(&provider.name, id).unwrap_or_else(|| panic!("{}/{id}", provider.name)).info;
                assert_ne!(info.tools, Some(false), "{id}");
            }
        }
    }

    #[test]
    fn older_models_and_other_spellings_are_known() {
        let arn = "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5-5";
        for (provider, id, known_as) in [
            ("anthropic", "claude-sonnet-4-5", "claude-sonnet-4-5"),
            ("anthropic", "claude-opus-5-20990101", "claude-opus-5"),
            ("openai", "gpt-5-2099-01-01", "gpt-5"),
            ("openai", "o4-mini", "o4-mini"),
            ("google", "models/gemini-3-pro-preview", "gemini-3-pro-preview"),
            ("bedrock", arn, "us.anthropic.claude-sonnet-5-5"),
            ("bedrock", "ca.openai.gpt-6-sol", "openai.gpt-6-sol"),
        ] {
            let info = model(provider, id).unwrap_or_else(|| panic!("{id}")).info;
            assert_eq!((info.id.as_str(), info.vision, info.price.is_some()), (known_as, Some(true), true));
        }
        for name in ["eu.anthropic.claude-sonnet-4-5-20250929-v1:0", "anthropic/claude-sonnet-4.5"] {
            assert!(limits_anywhere(name).is_some(), "{name}");
        }
        assert!(models("openai").all(|info| info.id != "o4-mini"));
    }

    #[test]
    fn a_row_has_limits_and_prices() {
        let price = Price { input: 2.5, output: 10.0, cache_read: Some(1.25), cache_write: None };
        let expected = ModelInfo {
            context_window: Some(128_000),
            max_output_tokens: Some(16_384),
            tools: Some(true),
            vision: Some(true),
            reasoning: Some(false),
            price: Some(price),
            ..ModelInfo::named("gpt-4o")
        };
        assert_eq!(model("openai", "gpt-4o").unwrap().info, expected);
        assert!(models("openai").any(|info| info == expected));
        for name in ["gpt-4o", "azure/gpt-4o", "us.openai.gpt-4o", "gpt-4o@2024"] {
            assert_eq!(limits_anywhere(name), Some(ModelInfo { price: None, ..expected.clone() }));
        }
    }
}
