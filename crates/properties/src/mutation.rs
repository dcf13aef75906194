//! Changes that leave JSON valid. Nearly every change of a byte would stop at serde_json.

use fastrand::Rng;
use serde_json::{Value, json};

/// Grafts lines, fields and values from a target's seeds.
pub struct JsonMutator {
    lines: Vec<Vec<u8>>,
    fields: Vec<(String, Value)>,
}

impl JsonMutator {
    pub fn for_target(target: &str) -> Self {
        let seeds = crate::seeds(target);
        let lines = seeds.iter().flat_map(|seed| seed.split(|&byte| byte == b'\n').skip(1));
        let lines: Vec<_> = lines.map(<[u8]>::to_vec).collect();
        let mut fields = Vec::new();
        let mut unvisited: Vec<_> = lines.iter().filter_map(|line| Some(split(line)?.1)).collect();
        while let Some(value) = unvisited.pop() {
            match value {
                Value::Array(items) => unvisited.extend(items),
                Value::Object(object) => {
                    unvisited.extend(object.values().cloned());
                    fields.extend(object);
                }
                _ => {}
            }
        }
        Self { lines, fields }
    }

    /// `None` leaves this turn to a mutator of bytes. The first line is never changed.
    pub fn mutate(&self, input: &[u8], seed: u32) -> Option<Vec<u8>> {
        let random = &mut Rng::with_seed(seed.into());
        let mut lines: Vec<_> = input.split(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
        let (at, other) = (random.choice(1..lines.len())?, random.choice(1..lines.len())?);
        match random.u8(..12) {
            0..3 => return None,
            3 => drop(lines.remove(at)),
            4 => lines.insert(at, lines[other].clone()),
            5 => lines.insert(at, random.choice(&self.lines)?.clone()),
            _ => {
                let (prefix, mut value) = split(&lines[at])?;
                self.change(&mut value, random)?;
                lines[at] = [prefix, value.to_string().as_bytes()].concat();
            }
        }
        Some(lines.join(&b'\n'))
    }

    fn change(&self, value: &mut Value, random: &mut Rng) -> Option<()> {
        let (key, donor) = random.choice(&self.fields)?.clone();
        match (value, random.u8(..8)) {
            (Value::Object(object), 0) => drop(object.insert(key, donor)),
            (Value::Object(object), 1) => drop(object.shift_remove(&random.choice(object.keys())?.clone())),
            (Value::Object(object), 2) => {
                let (key, field) = random.choice(object.iter_mut())?;
                let alike: Vec<_> = self.fields.iter().filter(|(other, _)| other == key).collect();
                *field = random.choice(alike)?.1.clone();
            }
            (Value::Object(object), 3..7) => self.change(random.choice(object.values_mut())?, random)?,
            (Value::Array(items), 0) => items.push(random.choice(items.iter())?.clone()),
            (Value::Array(items), 1..7) => self.change(random.choice(items.iter_mut())?, random)?,
            (value, _) if random.bool() => *value = donor,
            (value, _) => {
                let odd = json!([null, true, false, "", " ", 0, 1, -1, u64::MAX, 1e308, [], {}]);
                *value = random.choice(odd.as_array()?)?.clone();
            }
        }
        Some(())
    }
}

/// What precedes a line's JSON, such as `data: `, and the JSON.
fn split(line: &[u8]) -> Option<(&[u8], Value)> {
    let (prefix, json) = line.split_at(line.iter().position(|byte| b"{[".contains(byte))?);
    Some((prefix, serde_json::from_slice(json).ok()?))
}
