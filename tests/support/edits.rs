//! Changes one value in MessagePack and leaves it well formed, as a careful attacker would.

use fastrand::Rng;
use rmpv::Value;

const WORDS: [&str; 12] = [
    "",
    "cpu",
    "cuda",
    "unknown",
    "executing",
    "sleeping",
    "Driver",
    "Worker",
    "Application",
    "Pending",
    "Done",
    "1.1",
];

/// `None` if the input is no MessagePack.
pub fn edited(mut input: &[u8], seed: u64) -> Option<Vec<u8>> {
    let mut values = Vec::new();
    while !input.is_empty() {
        values.push(rmpv::decode::read_value(&mut input).ok()?);
    }
    edit(values.last_mut()?, &mut Rng::with_seed(seed));
    let mut output = Vec::new();
    for value in &values {
        rmpv::encode::write_value(&mut output, value).ok()?;
    }
    Some(output)
}

fn edit(value: &mut Value, random: &mut Rng) {
    match value {
        Value::Array(items) => edit_one_of(items, random, edit),
        Value::Map(pairs) => edit_one_of(pairs, random, |(key, value), random| {
            edit(if random.u8(..10) == 0 { key } else { value }, random)
        }),
        Value::Integer(number) if random.u8(..20) > 0 => {
            *value = another_number(number.as_u64().unwrap_or(0), random)
        }
        Value::Boolean(flag) => *flag = !*flag,
        Value::F32(_) | Value::F64(_) => {
            *value = [0.0, -1.0, 1e-300, 1e25, f64::INFINITY, f64::NAN][random.usize(..6)].into()
        }
        Value::String(_) => *value = WORDS[random.usize(..WORDS.len())].into(),
        Value::Binary(bytes) => bytes.resize(random.usize(..bytes.len() + 40), random.u8(..)),
        Value::Nil => *value = another_number(0, random),
        _ => *value = Value::Nil,
    }
}

/// Mostly goes deeper, and sometimes drops, repeats or swaps items.
fn edit_one_of<T: Clone>(items: &mut Vec<T>, random: &mut Rng, edit: impl Fn(&mut T, &mut Rng)) {
    if items.is_empty() {
        return;
    }
    let [index, other] = [(); 2].map(|()| random.usize(..items.len()));
    match random.u8(..50) {
        0 => items.truncate(index),
        1 => drop(items.remove(index)),
        2 => items.insert(other, items[index].clone()),
        3 => items.swap(index, other),
        _ => edit(&mut items[index], random),
    }
}

fn another_number(number: u64, random: &mut Rng) -> Value {
    match random.u8(..8) {
        0 => 0.into(),
        1 => random.u8(..).into(),
        2 => number.wrapping_add(1).into(),
        3 => number.wrapping_sub(1).into(),
        4 => (number / 2).into(),
        5 => (u64::MAX >> [0, 1, 4, 6, 10, 32, 48][random.usize(..7)]).into(),
        6 => (random.u64(..) >> random.u32(..64)).into(),
        _ => (-1).into(),
    }
}

/// For a fuzzer: puts an edit in place of the first `size` bytes, and gives its size. One time in
/// eight, and if the edit does not fit, the fuzzer is to change bytes in its own way.
pub fn edit_in_place(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> Option<usize> {
    let edited = edited(&data[..size], seed.into())?;
    if edited.len() > max_size || seed.is_multiple_of(8) {
        return None;
    }
    data[..edited.len()].copy_from_slice(&edited);
    Some(edited.len())
}
