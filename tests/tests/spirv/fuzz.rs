//! Mutates modules. The reader must not panic, and the compiler must survive what the reader accepts.
//!
//! `FUZZ_SECONDS=600 cargo test -p weft-tests --test spirv fuzz -- --nocapture` runs it for longer.

use std::time::{Duration, Instant};

use fastrand::Rng;
use weft_tests::Cl;

use crate::{
    back_end::{IMAGES, KERNELS},
    instructions::{AGGREGATES, ARITHMETIC, SPECIALIZED},
    julia,
    tools::{assemble, clang, has_clang},
};

const HEADER: usize = 5;
const QUICK_ROUNDS: u64 = 2000;
/// One accepted module in this many also goes through the driver.
const BUILD_EVERY: u64 = 20;

/// A module as its header and then each instruction.
fn split(module: &[u8]) -> Vec<Vec<u32>> {
    let words: Vec<u32> = module.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let (mut pieces, mut rest) = (vec![words[..HEADER].to_vec()], &words[HEADER..]);
    while let Some(first) = rest.first() {
        pieces.push(rest.split_off(..*first as usize >> 16).unwrap().to_vec());
    }
    pieces
}

fn mutate(random: &mut Rng, seed: &[Vec<u32>]) -> Vec<u8> {
    let mut pieces = seed.to_vec();
    for _ in 0..random.usize(1..4) {
        let (index, other) = (random.usize(1..pieces.len()), seed[random.usize(1..seed.len())].clone());
        let piece = &mut pieces[index];
        let place = random.usize(..piece.len());
        match random.u32(..10) {
            0 => _ = pieces.remove(index),
            1 => pieces.insert(index, other),
            2 => piece[0] = random.u32(..404),
            3 => piece[0] += random.u32(1..4),
            4 => piece.truncate(place + 1),
            5 => piece.push(random.u32(..seed[0][3])),
            6 => piece[place] = [0, 1, 64, 1 << 31, u32::MAX, random.u32(..)][random.usize(..6)],
            7 => piece[place] = other[random.usize(..other.len())],
            _ => piece[place] = random.u32(..seed[0][3]),
        }
    }
    for piece in &mut pieces[1..] {
        piece[0] = (piece.len() as u32) << 16 | piece[0] & 0xffff;
    }
    let mut bytes: Vec<u8> = pieces.concat().into_iter().flat_map(u32::to_le_bytes).collect();
    if random.u32(..10) == 0 {
        let place = random.usize(..bytes.len());
        bytes[place] = random.u8(..);
    }
    bytes
}

#[test]
fn mutated_modules_are_translated_or_refused() {
    let mut seeds = vec![SPECIALIZED.assemble(), AGGREGATES.assemble(), ARITHMETIC.assemble(), assemble(julia::MODULE)];
    if has_clang() {
        seeds.extend([clang(KERNELS, "-O2"), clang(IMAGES, "-O2")]);
    }
    let seeds: Vec<_> = seeds.iter().map(|seed| split(seed)).collect();
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |text| text.parse().expect("FUZZ_SECONDS"));
    let (cl, end) = (Cl::new(), Instant::now() + Duration::from_secs(seconds));
    let (mut round, mut accepted) = (0, 0);
    while round < QUICK_ROUNDS || Instant::now() < end {
        round += 1;
        let mut random = Rng::with_seed(round);
        let module = mutate(&mut random, &seeds[round as usize % seeds.len()]);
        let specializations = [(7, random.u64(..) >> random.u32(..64))];
        let read = || {
            weft_spirv_reader::inspect(&module)
                .and_then(|_| weft_spirv_reader::translate(&module, &specializations, &|_| true))
        };
        if std::panic::catch_unwind(read).unwrap_or_else(|_| panic!("round {round}")).is_err() {
            continue;
        }
        accepted += 1;
        if accepted % BUILD_EVERY == 0
            && let Err(failure) = cl.program_from_il(&module).unwrap().try_build("")
        {
            assert!(!failure.log.contains("the compiler"), "round {round}: {}", failure.log);
        }
    }
    println!("{round} modules, of which {accepted} were accepted");
    assert!(0 < accepted && accepted < round);
}
