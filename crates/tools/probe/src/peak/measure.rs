//! Takes the figures on one device, in the probe's process. A figure counts only if the results were right.

use std::array::from_fn;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Measurement, Plan,
    test::{Test, type_name},
};
use crate::opencl::{Argument, Buffer, Device, Kernel, Properties, Session};

const SOURCE: &str = include_str!("kernels.cl");
/// The floats that one work-item reads.
const WORDS: usize = 64;
const STEPS_A_ROUND: usize = 32;
const LARGEST_GROUP: usize = 256;

pub struct Benchmark {
    session: Session,
    properties: Properties,
    /// How long each figure is sampled.
    time: Duration,
    /// Words for the memory tests, and a buffer that holds them.
    data: Option<(Vec<u32>, Buffer)>,
    quick: bool,
}

pub fn measure(plan: &Plan, devices: &[Device], report: impl Fn(Measurement)) -> Result<()> {
    let device = devices.get(plan.device).context("the device has gone")?;
    let mut benchmark = Benchmark::new(device, plan.quick)?;
    for test in plan.sections.iter().flat_map(|section| section.tests()) {
        report(benchmark.measure(test).unwrap_or_else(|error| Measurement::Failed(format!("{error:#}"))));
    }
    Ok(())
}

impl Benchmark {
    pub fn new(device: &Device, quick: bool) -> Result<Self> {
        Ok(Self {
            session: Session::new(device)?,
            properties: device.properties(false),
            time: Duration::from_millis(if quick { 20 } else { 250 }),
            data: None,
            quick,
        })
    }

    pub fn measure(&mut self, test: Test) -> Result<Measurement> {
        Ok(Measurement::Value(match test {
            Test::Arithmetic { scalar: "double", .. } if !self.properties.has_extension("cl_khr_fp64") => {
                return Ok(Measurement::Unsupported);
            }
            Test::Arithmetic { scalar: "half", .. } if !self.properties.has_extension("cl_khr_fp16") => {
                return Ok(Measurement::Unsupported);
            }
            Test::Arithmetic { scalar, width } => self.arithmetic(scalar, width)?,
            Test::Read { width } => {
                self.with_data(|benchmark, words, buffer| benchmark.bandwidth(width, words, buffer))?
            }
            Test::Upload | Test::Download | Test::Copy => {
                self.with_data(|benchmark, words, buffer| benchmark.transfer(test, words, buffer))?
            }
            Test::RoundTrip => self.launches(1)?,
            Test::Batched => self.launches(1000)?,
            Test::Build => self.build_time()?,
        }))
    }

    /// The seconds of each run of `work`, in rising order.
    fn sample(&self, mut work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
        let start = Instant::now();
        let mut times = Vec::new();
        while times.len() < 3 || start.elapsed() < self.time {
            times.push(timed(&mut work)?);
        }
        times.sort_by(f64::total_cmp);
        Ok(times)
    }

    fn kernel(&self, scalar: &str, width: usize, definitions: &[&str]) -> Result<Kernel> {
        let mut source = match scalar {
            "double" => "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
            "half" => "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n",
            "uint" => "#define INTEGER\n",
            _ => "",
        }
        .to_string();
        let common =
            [format!("SCALAR {scalar}"), format!("TYPE {}", type_name(scalar, width)), format!("WIDTH {width}")];
        for definition in common.iter().map(String::as_str).chain(definitions.iter().copied()) {
            source += &format!("#define {definition}\n");
        }
        Ok(self.session.build(&(source + SOURCE), "measured")?)
    }

    fn group_for(&self, kernel: &Kernel) -> Result<usize> {
        Ok(1 << self.session.largest_group(kernel)?.min(LARGEST_GROUP).ilog2())
    }

    fn run(&self, kernel: &Kernel, items: usize, group: Option<usize>) -> Result<()> {
        self.session.launch(kernel, items, group)?;
        Ok(self.session.finish()?)
    }

    fn check(&self, buffer: &Buffer, count: usize, expected: impl Fn(usize) -> u32) -> Result<()> {
        let mut words = vec![0; count];
        self.session.read(buffer, &mut words)?;
        match words.iter().enumerate().find(|&(index, &word)| word != expected(index)) {
            Some((index, word)) => bail!("wrong result: word {index} is {word:#x}, and not {:#x}", expected(index)),
            None => Ok(()),
        }
    }

    fn arithmetic(&self, scalar: &str, width: usize) -> Result<f64> {
        let kernel = self.kernel(scalar, width, &["ARITHMETIC"])?;
        let group = Some(self.group_for(&kernel)?);
        let items = self.properties.number("CL_DEVICE_MAX_COMPUTE_UNITS").max(1) as usize * 32 * LARGEST_GROUP;
        let out = self.session.buffer(items * 4)?;
        self.session.write(&out, &vec![0; items])?;
        let factor = self.session.buffer(4)?;
        self.session.write(&factor, &[-1i32 as u32])?;
        let mut random = fastrand::Rng::with_seed(0);
        let seeds: Vec<_> = (0..items * width).map(|_| random.u32(..)).collect();
        let seed_buffer = self.session.buffer(seeds.len() * 4)?;
        self.session.write(&seed_buffer, &seeds)?;
        let mut rounds = 4;
        loop {
            let [out, seeds, factor] = [&out, &seed_buffer, &factor].map(Argument::Buffer);
            self.session.set_arguments(&kernel, &[out, seeds, factor, Argument::Int(rounds)])?;
            // The first run may include compiling.
            let first = timed(|| self.run(&kernel, items, group))?;
            let second = timed(|| self.run(&kernel, items, group))?;
            if first.min(second) > self.time.as_secs_f64() / 25.0 || rounds >= 1 << 18 {
                break;
            }
            rounds *= 4;
        }
        let best = self.sample(|| self.run(&kernel, items, group))?[0];
        let lane_result = lane_results(scalar == "uint", rounds);
        self.check(&out, items, |item| seeds[item * width..][..width].iter().map(&lane_result).sum::<f32>().to_bits())?;
        Ok((items * width * STEPS_A_ROUND * 2) as f64 * f64::from(rounds) / best / 1e9)
    }

    fn with_data(&mut self, work: impl Fn(&Self, &[u32], &Buffer) -> Result<f64>) -> Result<f64> {
        let (words, buffer) = match self.data.take() {
            Some(data) => data,
            None => {
                // Well past the last cache, and small enough for two buffers on any device.
                let wanted = (self.properties.number("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE") * 4).clamp(256 << 20, 1 << 30);
                let allowed = self.properties.number("CL_DEVICE_MAX_MEM_ALLOC_SIZE") / 2;
                let wanted = if self.quick { 8 << 20 } else { wanted };
                let bytes = 1 << wanted.min(allowed).max(1 << 20).ilog2();
                let words: Vec<_> = (0..bytes / 4).map(|index| ((index % 251) as f32).to_bits()).collect();
                let buffer = self.session.buffer(bytes)?;
                self.session.write(&buffer, &words)?;
                (words, buffer)
            }
        };
        let figure = work(self, &words, &buffer);
        self.data = Some((words, buffer));
        figure
    }

    fn bandwidth(&self, width: usize, words: &[u32], buffer: &Buffer) -> Result<f64> {
        let kernel = self.kernel("float", width, &["BANDWIDTH", &format!("WORDS {WORDS}")])?;
        let items = words.len() / WORDS;
        let group = self.group_for(&kernel)?;
        let out = self.session.buffer(items * 4)?;
        self.session.write(&out, &vec![0; items])?;
        self.session.set_arguments(&kernel, &[Argument::Buffer(&out), Argument::Buffer(buffer)])?;
        self.run(&kernel, items, Some(group))?;
        let best = self.sample(|| self.run(&kernel, items, Some(group)))?[0];
        self.check(&out, items, |item| {
            let mine = &words[item / group * group * WORDS + item % group * width..];
            let read = mine.chunks(group * width).take(WORDS / width).flat_map(|row| &row[..width]);
            read.map(|&word| f32::from_bits(word)).sum::<f32>().to_bits()
        })?;
        Ok(size_of_val(words) as f64 / best / 1e9)
    }

    fn transfer(&self, test: Test, words: &[u32], source: &Buffer) -> Result<f64> {
        let session = &self.session;
        let bytes = size_of_val(words);
        let target = session.buffer(bytes)?;
        let mut host = vec![0; words.len()];
        let best = self.sample(|| {
            match test {
                Test::Upload => session.write(&target, words),
                Test::Download => session.read(source, &mut host),
                _ => session.copy((source, 0), (&target, 0), bytes),
            }?;
            Ok(session.finish()?)
        })?[0];
        if test != Test::Download {
            session.read(&target, &mut host)?;
        }
        ensure!(host == words, "wrong result: the bytes changed on the way");
        Ok(bytes as f64 / best / 1e9)
    }

    /// A kernel that adds `step` to one word, and that word at zero.
    fn counter(&self, step: u32) -> Result<(Kernel, Buffer)> {
        let kernel = self.kernel("float", 1, &[&format!("COUNT {step}")])?;
        let count = self.session.buffer(4)?;
        self.session.write(&count, &[0])?;
        self.session.set_arguments(&kernel, &[Argument::Buffer(&count)])?;
        Ok((kernel, count))
    }

    /// Microseconds a launch, with one wait for each `batch` of them.
    fn launches(&self, batch: u32) -> Result<f64> {
        let (kernel, count) = self.counter(1)?;
        self.run(&kernel, 1, None)?;
        let times = self.sample(|| {
            (0..batch).try_for_each(|_| self.session.launch(&kernel, 1, None))?;
            Ok(self.session.finish()?)
        })?;
        self.check(&count, 1, |_| 1 + times.len() as u32 * batch)?;
        Ok(times[times.len() / 2] / f64::from(batch) * 1e6)
    }

    fn build_time(&self) -> Result<f64> {
        let times = self.sample(|| {
            // A constant of its own keeps each build out of every cache.
            let step = SystemTime::now().duration_since(UNIX_EPOCH)?.subsec_nanos();
            let (kernel, count) = self.counter(step)?;
            self.run(&kernel, 1, None)?;
            self.check(&count, 1, |_| step)
        })?;
        Ok(times[times.len() / 2] * 1e3)
    }
}

/// What the arithmetic kernel makes of a lane's seed.
fn lane_results(is_integer: bool, rounds: i32) -> impl Fn(&u32) -> f32 {
    let steps = rounds as usize * STEPS_A_ROUND / 4 + 1;
    let chain_end = |start: u32, offset: u32| match is_integer {
        true => (0..steps).fold(start, |x, _| x.wrapping_mul(x).wrapping_add(offset)),
        // The number of steps is odd.
        false => offset - start,
    };
    let ends: [[u32; 8]; 8] = from_fn(|offset| from_fn(|start| chain_end(start as u32, offset as u32 + 20)));
    move |seed| {
        let field = |index: u32| (seed >> (3 * index) & 7) as usize;
        let sum = (0..4).map(|chain| ends[field(4)][field(chain)]).fold(0, u32::wrapping_add);
        (if is_integer { sum >> 24 } else { sum }) as f32
    }
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}
