//! A server's JSON Schema, cut down to what every provider takes. It may accept more than the original
//! does, since the server checks each call anyway.

use serde_json::{Map, Value, json};

use crate::names;

/// OpenAI refuses a schema that nests deeper.
const MAX_DEPTH: usize = 9;
/// References that share their targets can multiply without end.
const MAX_NODES: usize = 600;
/// Of choices, branches or required names. A longer list is left out, since joining lists is quadratic.
const MAX_LISTED: usize = 1000;
const MAX_DESCRIPTION_BYTES: usize = 1000;
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const BOUNDS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];
/// Some provider refuses each of these, or some of its values. The model can still read them.
const TOLD_IN_WORDS: [&str; 6] =
    ["format", "pattern", "default", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];

type Object = Map<String, Value>;

/// The schema, and each parameter that has a new name, with its own.
pub(crate) fn portable(root: &Value) -> (Value, Vec<(String, String)>) {
    let mut top = Cleaner { root, open: vec!["#"], nodes: 0 }.clean(root, 0);
    // The root may not be a choice, so it offers the parameters of every branch.
    if let Some(Value::Array(mut branches)) = top.shift_remove("anyOf") {
        for branch in branches.iter_mut().filter_map(Value::as_object_mut) {
            branch.retain(|key, _| key == "properties");
            absorb(&mut top, std::mem::take(branch));
        }
    }
    let own = top.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    let renamed = own.keys().map(|name| (names::parameter(name), name.clone()));
    let renamed = renamed.filter(|(new, own)| new != own).collect();
    let required = top.get("required").and_then(Value::as_array).into_iter().flatten();
    let required: Vec<_> =
        required.filter_map(Value::as_str).filter(|it| own.contains_key(*it)).map(names::parameter).collect();
    let properties: Object = own.into_iter().map(|(name, it)| (names::parameter(&name), it)).collect();
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    if let Some(others) = top.shift_remove("additionalProperties").filter(|others| *others != false) {
        schema["additionalProperties"] = others;
    }
    (schema, renamed)
}

struct Cleaner<'a> {
    root: &'a Value,
    /// The references that are being written out.
    open: Vec<&'a str>,
    nodes: usize,
}

impl<'a> Cleaner<'a> {
    fn clean(&mut self, schema: &'a Value, depth: usize) -> Object {
        self.nodes += 1;
        let mut clean = plain_keywords(schema);
        if depth < MAX_DEPTH && self.nodes < MAX_NODES {
            self.add_parts(schema, depth, &mut clean);
        }
        if let Some(properties) = clean.get("properties").and_then(Value::as_object) {
            let required = listed(&schema["required"]).into_iter().flatten();
            let known = |name: &&Value| name.as_str().is_some_and(|name| properties.contains_key(name));
            let required: Value = required.filter(known).cloned().collect();
            absorb(&mut clean, Object::from_iter([("required".to_owned(), required)]));
            clean.entry("type").or_insert("object".into());
        }
        clean.retain(|key, value| key != "required" || *value != json!([]));
        let kind = clean.get("type").unwrap_or(&Value::Null);
        if kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into())) {
            clean.entry("items").or_insert(json!({}));
        }
        clean
    }

    fn add_parts(&mut self, schema: &'a Value, depth: usize, clean: &mut Object) {
        if let Some(properties) = schema["properties"].as_object() {
            let each = properties.iter().map(|(name, it)| (name.clone(), self.clean(it, depth + 1).into()));
            clean.insert("properties".to_owned(), Value::Object(each.collect()));
        }
        let items = match schema.get("prefixItems").or(schema.get("items")) {
            Some(tuple @ Value::Array(_)) => listed(tuple).and_then(|tuple| self.any_of(tuple, depth + 1)),
            Some(items) => Some(self.clean(items, depth + 1)),
            None => None,
        };
        clean.extend(items.map(|items| ("items".to_owned(), items.into())));
        let others = match &schema["additionalProperties"] {
            others @ Value::Object(_) => Some(self.clean(others, depth + 1).into()),
            others => others.as_bool().map(Value::Bool),
        };
        clean.extend(others.map(|others| ("additionalProperties".to_owned(), others)));
        if let Some(reference) = schema["$ref"].as_str() {
            absorb(clean, self.follow(reference, depth));
        }
        for part in listed(&schema["allOf"]).into_iter().flatten() {
            absorb(clean, self.clean(part, depth));
        }
        for branches in ["anyOf", "oneOf"].iter().filter_map(|key| listed(&schema[key])) {
            absorb(clean, self.any_of(branches, depth).unwrap_or_default());
        }
    }

    fn any_of(&mut self, branches: &'a [Value], depth: usize) -> Option<Object> {
        let mut distinct = Vec::new();
        for branch in branches.iter().map(|branch| self.clean(branch, depth + 1)) {
            if !distinct.contains(&branch) {
                distinct.push(branch);
            }
        }
        match distinct.len() {
            _ if distinct.iter().any(Map::is_empty) => None,
            0 | 1 => distinct.pop(),
            _ => Some(Object::from_iter([("anyOf".to_owned(), distinct.into())])),
        }
    }

    /// A reference to anything but this schema is never fetched, and allows any value.
    fn follow(&mut self, reference: &'a str, depth: usize) -> Object {
        let Some(target) = reference.strip_prefix('#').and_then(|path| self.root.pointer(path)) else {
            return Object::new();
        };
        if self.open.contains(&reference) || self.open.len() > 2 * MAX_DEPTH {
            let mut stub = plain_keywords(target);
            stub.insert("description".to_owned(), "Recursive: the same form as the value it is in.".into());
            return stub;
        }
        self.open.push(reference);
        let clean = self.clean(target, depth);
        self.open.pop();
        clean
    }
}

fn listed(list: &Value) -> Option<&Vec<Value>> {
    list.as_array().filter(|items| items.len() <= MAX_LISTED)
}

/// Those that hold no schema, and only where their values are of the right kind.
fn plain_keywords(schema: &Value) -> Object {
    let mut clean = Object::new();
    let written = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let is_written = |name: &&str| {
        written.iter().any(|it| it.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name)))
            || *name == "null" && schema["nullable"] == true && schema["type"].is_string()
    };
    match &TYPES.into_iter().filter(is_written).collect::<Vec<_>>()[..] {
        [] => {}
        [one] => drop(clean.insert("type".to_owned(), (*one).into())),
        several => drop(clean.insert("type".to_owned(), several.into())),
    }
    let only = schema.get("const").map(|only| vec![only.clone()]);
    let choices = only.or_else(|| listed(&schema["enum"]).cloned()).filter(|choices| !choices.is_empty());
    // Gemini takes choices only among strings.
    let (choices, told) = match choices {
        Some(choices) if choices.iter().all(Value::is_string) => (Some(choices), None),
        other => (None, other.map(|choices| format!("(one of: {})", Value::from(choices)))),
    };
    let description = schema["description"].as_str().map(|it| prill_text::head(it, MAX_DESCRIPTION_BYTES));
    let notes = TOLD_IN_WORDS.iter().filter(|key| !schema[key].is_null());
    let notes = notes.map(|key| format!("({key}: {})", prill_text::one_line(&schema[key].to_string(), 120)));
    let words: Vec<_> = description.map(str::to_owned).into_iter().chain(told).chain(notes).collect();
    if !words.is_empty() {
        clean.insert("description".to_owned(), words.join(" ").into());
    }
    if let Some(choices) = choices {
        clean.entry("type").or_insert("string".into());
        clean.insert("enum".to_owned(), choices.into());
    }
    let is_bound =
        |key: &&&str| if key.ends_with("imum") { schema[key].is_number() } else { schema[key].is_u64() };
    clean.extend(BOUNDS.iter().filter(is_bound).map(|key| ((*key).to_owned(), schema[key].clone())));
    clean
}

/// What `into` says already stands, but properties and lists of names or choices are joined.
fn absorb(into: &mut Object, from: Object) {
    for (key, value) in from {
        match (key.as_str(), into.get_mut(&key), value) {
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, schema) in more {
                    match (own.get_mut(&name), schema) {
                        (Some(Value::Object(known)), Value::Object(other)) => absorb(known, other),
                        (_, schema) => drop(own.insert(name, schema)),
                    }
                }
            }
            ("required" | "enum", Some(Value::Array(own)), Value::Array(more)) => {
                own.extend(more.into_iter().filter(|it| !own.contains(it)).collect::<Vec<_>>());
            }
            ("required", None, Value::Array(more)) => {
                into.insert(key.clone(), json!([]));
                for name in more {
                    absorb(into, Object::from_iter([(key.clone(), json!([name]))]));
                }
            }
            (_, Some(_), _) => {}
            (_, None, value) => drop(into.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(property: Value) -> Value {
        portable(&json!({"properties": {"p": property}})).0["properties"]["p"].clone()
    }

    #[test]
    fn a_recursive_reference_is_written_out_once() {
        let node = json!({"type": "object", "required": ["name", "name", "gone"], "properties": {
            "name": {"type": "string"}, "children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}});
        let root = json!({"$schema": "x", "$defs": {"node": node}, "properties": {"tree": {"$ref": "#/$defs/node"}}});
        let (schema, _) = portable(&root);
        let tree = &schema["properties"]["tree"];
        assert_eq!(tree["required"], json!(["name"]));
        assert_eq!(tree["properties"]["children"]["items"]["type"], "object");
        assert!(!schema.to_string().contains('$'), "{schema}");
    }

    #[test]
    fn references_that_multiply_stay_small() {
        let level = |n: usize| {
            let next = |i: usize| (format!("p{i}"), json!({"$ref": format!("#/$defs/{}", n + 1)}));
            (n.to_string(), json!({"properties": (0..10).map(next).collect::<Object>()}))
        };
        let root = json!({"$defs": (0..30).map(level).collect::<Object>(), "$ref": "#/$defs/0"});
        assert!(portable(&root).0.to_string().len() < 20_000);
    }

    #[test]
    fn the_root_is_always_an_object_with_properties() {
        for odd in [json!(null), json!(true), json!({}), json!({"type": "string"}), json!({"$ref": "#"})] {
            assert_eq!(portable(&odd).0, json!({"type": "object", "properties": {}}));
        }
        let branch =
            |kind: &str| json!({"properties": {"kind": {"const": kind}, kind: {}}, "required": [kind]});
        let properties = json!({"kind": {"type": "string", "enum": ["a", "b"]}, "a": {}, "b": {}});
        let (schema, _) = portable(&json!({"oneOf": [branch("a"), branch("b")]}));
        assert_eq!(schema, json!({"type": "object", "properties": properties}));
    }

    #[test]
    fn keywords_that_a_provider_refuses_are_mended_or_told() {
        for (written, expected) in [
            (json!({"type": "array"}), json!({"type": "array", "items": {}})),
            (
                json!({"type": "STRING", "required": true, "nullable": true}),
                json!({"type": ["string", "null"]}),
            ),
            (
                json!({"type": "string", "format": "uri"}),
                json!({"type": "string", "description": "(format: \"uri\")"}),
            ),
            (
                json!({"type": "integer", "enum": [1, 2]}),
                json!({"type": "integer", "description": "(one of: [1,2])"}),
            ),
            (
                json!({"type": "array", "items": [{"type": "number"}, {"type": "number"}]}),
                json!({"type": "array", "items": {"type": "number"}}),
            ),
            (json!({"anyOf": Value::from_iter((0..2000).map(|n| json!({"const": n})))}), json!({})),
            (json!({"$ref": "other.json#/a", "minLength": "3"}), json!({})),
        ] {
            assert_eq!(of(written), expected);
        }
    }

    #[test]
    fn an_odd_parameter_gets_a_name_that_maps_back() {
        let (schema, renamed) =
            portable(&json!({"properties": {"$top": {}, "a.b": {}}, "required": ["$top"]}));
        let [(new, own)] = &renamed[..] else { panic!("{renamed:?}") };
        assert!(new.starts_with("top_") && own == "$top");
        assert_eq!(schema, json!({"type": "object", "properties": {new: {}, "a.b": {}}, "required": [new]}));
    }
}
