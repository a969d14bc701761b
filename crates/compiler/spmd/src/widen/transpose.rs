//! Moves elements between registers with few two-input shuffles: a transposition of any shape.
//!
//! ```text
//! x0 y0 x1 y1 | x2 y2 x3 y3    =>    x0 x1 x2 x3 | y0 y1 y2 y3
//! ```

use rustc_hash::FxHashSet;
use weft_ir::{Builder, Value};

/// Names an element of memory: a run, and a distance from its address.
pub type Key = (u32, i64);

/// What each lane holds, or is to hold. `None` stands for anything. If there are fewer than lanes, they describe the
/// first segment of a register, and the others are shuffled alike.
pub type Keys = Vec<Option<Key>>;

#[derive(Clone)]
pub struct Register {
    pub value: Value,
    pub keys: Keys,
}

/// A register for each target. All have one type, and each key of a target is in some source.
pub fn transpose(out: &mut Builder, sources: &[Register], targets: &[Keys]) -> Vec<Value> {
    let mut wanted: FxHashSet<Key> = targets.iter().flatten().flatten().copied().collect();
    let mut restrict = |source: &Register| {
        let keys: Keys = source.keys.iter().map(|key| key.filter(|key| wanted.remove(key))).collect();
        keys.iter().any(Option::is_some).then_some(Register { value: source.value, keys })
    };
    let mut needed: Vec<Register> = sources.iter().filter_map(&mut restrict).collect();
    if let [target] = targets {
        let placed = place(out, &needed, target);
        return vec![combine(out, &placed, &placed, target).value];
    }
    if needed.len() > 2 {
        needed = needed.chunks(2).flat_map(|pair| pack(out, pair)).collect();
    }
    let (left, right) = targets.split_at(targets.len() / 2);
    [transpose(out, &needed, left), transpose(out, &needed, right)].concat()
}

/// One register in place of two, if their elements fit.
fn pack(out: &mut Builder, pair: &[Register]) -> Vec<Register> {
    let mut keys: Keys = pair.iter().flat_map(|register| &register.keys).copied().filter(Option::is_some).collect();
    match pair {
        [a, b] if keys.len() <= a.keys.len() => {
            keys.resize(a.keys.len(), None);
            vec![combine(out, a, b, &keys)]
        }
        _ => pair.to_vec(),
    }
}

/// One register that holds all the elements of these.
fn place(out: &mut Builder, sources: &[Register], target: &Keys) -> Register {
    if let [only] = sources {
        return only.clone();
    }
    let (left, right) = sources.split_at(sources.len() / 2);
    let left = place(out, left, target);
    let right = place(out, right, target);
    combine(out, &left, &right, target)
}

/// The target's elements that these two hold, each in its place.
fn combine(out: &mut Builder, a: &Register, b: &Register, target: &Keys) -> Register {
    let both = || a.keys.iter().chain(&b.keys);
    let find = |(lane, key): (usize, &Option<Key>)| match key {
        Some(_) if a.keys[lane] == *key => Some(lane),
        Some(_) => both().position(|held| held == key),
        None => None,
    };
    let found: Vec<Option<usize>> = target.iter().enumerate().map(find).collect();
    let length = a.keys.len();
    let lanes = out.type_of(a.value).lanes() as usize;
    let index = move |first: usize, at: usize| (at / length * lanes + first + at % length) as i32;
    let in_segment = |first: usize| found.iter().map(move |at| at.map_or(-1, |at| index(first, at)));
    let value = out.shuffle(a.value, b.value, (0..lanes).step_by(length).flat_map(in_segment));
    Register { value, keys: target.iter().zip(found).map(|(&key, at)| at.and(key)).collect() }
}
