//! Random command buffers, enqueued and updated with no wait between, against a model on the host.

use weft_tests::sys::*;
use weft_tests::{Buffer, Cl, CommandBuffer, Kernel, Range, Update};

const LENGTH: usize = 96;
const BUFFERS: usize = 3;
const GROUP: usize = 4;

/// The order of any two launches on one buffer shows in the result.
const MIX: &str = "kernel void mix(uint salt, global uint *target, global const uint *source) {
    size_t i = get_global_id(0);
    target[i] = target[i] * 31 + source[i] + salt;
}";

/// Buffers are indices, and places count elements.
#[derive(Clone, Copy)]
enum Command {
    Launch(Launch),
    Fill { target: usize, start: usize, count: usize, pattern: [u32; 2] },
    Copy { source: usize, from: usize, to: usize, count: usize },
    Barrier,
}

#[derive(Clone, Copy)]
struct Launch {
    salt: u32,
    target: usize,
    source: usize,
    start: usize,
    count: usize,
}

impl Launch {
    fn random(random: &mut fastrand::Rng) -> Self {
        let count = GROUP * random.usize(1..=LENGTH / GROUP);
        let start = if random.bool() { 0 } else { random.usize(..=LENGTH - count) };
        Self { salt: random.u32(..), target: random.usize(..BUFFERS), source: random.usize(..BUFFERS), start, count }
    }
}

impl Command {
    /// Most are launches, so that they form long runs.
    fn random(random: &mut fastrand::Rng) -> Self {
        let count = 2 * random.usize(1..8);
        let start = 2 * random.usize(..=(LENGTH - count) / 2);
        let buffer = random.usize(..BUFFERS);
        match random.u8(..30) {
            0 => Self::Fill { target: buffer, start, count, pattern: [random.u32(..), random.u32(..)] },
            1 => Self::Copy { source: buffer, from: start, to: random.usize(..=LENGTH - count), count },
            2 => Self::Barrier,
            _ => Self::Launch(Launch::random(random)),
        }
    }

    fn apply(self, model: &mut [Vec<u32>]) {
        match self {
            Self::Launch(Launch { salt, target, source, start, count }) => (start..start + count).for_each(|i| {
                model[target][i] = model[target][i].wrapping_mul(31).wrapping_add(model[source][i]).wrapping_add(salt);
            }),
            Self::Fill { target, start, count, pattern } => {
                (0..count).for_each(|i| model[target][start + i] = pattern[i % 2])
            }
            Self::Copy { source, from, to, count } => {
                (0..count).for_each(|i| model[(source + 1) % BUFFERS][to + i] = model[source][from + i]);
            }
            Self::Barrier => {}
        }
    }

    /// Returns a launch's handle.
    fn record(
        self,
        recorded: &CommandBuffer,
        kernel: &Kernel,
        buffers: &[Buffer<u32>],
    ) -> Option<cl_mutable_command_khr> {
        match self {
            Self::Launch(Launch { salt, target, source, start, count }) => {
                kernel.set(&[&salt, &buffers[target], &buffers[source]]);
                return Some(recorded.launch(kernel.raw(), Range::new([count]).offset([start]).group([GROUP])));
            }
            Self::Fill { target, start, count, pattern } => {
                recorded.try_fill(buffers[target].raw(), pattern, 4 * start, 4 * count).unwrap();
            }
            Self::Copy { source, from, to, count } => {
                let target = &buffers[(source + 1) % BUFFERS];
                recorded.try_copy(buffers[source].raw(), 4 * from, target.raw(), 4 * to, 4 * count).unwrap();
            }
            Self::Barrier => _ = recorded.barrier(),
        }
        None
    }
}

/// The buffers are never written before the first replay, so that has to clear what it reads.
#[track_caller]
pub fn check_against_model(cl: &Cl, seed: u64, length: usize, replays: usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let kernel = cl.kernel(MIX);
    // SAFETY: there is no host pointer.
    let unwritten = |_| unsafe { cl.try_buffer(0, LENGTH, std::ptr::null_mut()) }.unwrap();
    let buffers: Vec<Buffer<u32>> = (0..BUFFERS).map(unwritten).collect();
    let mut model = vec![vec![0; LENGTH]; BUFFERS];
    let recorded = CommandBuffer::new(cl.queue(), CL_COMMAND_BUFFER_MUTABLE_KHR);
    let mut commands: Vec<_> = (0..length).map(|_| Command::random(&mut random)).collect();
    let handles: Vec<_> = commands.iter().map(|command| command.record(&recorded, &kernel, &buffers)).collect();
    recorded.finalize();
    for replay in 0..replays {
        recorded.enqueue();
        commands.iter().for_each(|command| command.apply(&mut model));
        let index = random.usize(..length);
        if let Some(handle) = handles[index].filter(|_| random.u8(..3) == 0) {
            let new = Launch::random(&mut random);
            let update = Update {
                arguments: &[(0, &new.salt), (1, &buffers[new.target]), (2, &buffers[new.source])],
                offset: Some(&[new.start]),
                global: Some(&[new.count]),
                group: None,
            };
            recorded.try_update(&[(handle, update)]).unwrap();
            commands[index] = Command::Launch(new);
        }
        if random.u8(..5) == 0 || replay + 1 == replays {
            let found: Vec<_> = buffers.iter().map(Buffer::read).collect();
            assert_eq!(found, model, "after replay {replay} of seed {seed}");
        }
    }
}
