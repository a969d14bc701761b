//! Pipelines: lists of named passes.

/// What a pipeline works on: some IR, and what its passes know of it.
pub trait Subject {
    /// Returns a sentence on the first fault in the IR.
    fn verify(&self) -> Result<(), String>;
}

pub struct Pass<T> {
    /// As file tests and the verifier's messages have it.
    pub name: &'static str,
    applies: fn(&T) -> bool,
    body: Body<T>,
}

enum Body<T> {
    Infallible(fn(&mut T)),
    Fallible(fn(&mut T) -> Result<(), String>),
}

impl<T: Subject> Pass<T> {
    pub const fn new(name: &'static str, body: fn(&mut T)) -> Self {
        Self { name, applies: |_| true, body: Body::Infallible(body) }
    }

    /// An error is a sentence on what in the kernel cannot be done.
    pub const fn fallible(name: &'static str, body: fn(&mut T) -> Result<(), String>) -> Self {
        Self { name, applies: |_| true, body: Body::Fallible(body) }
    }

    /// The same pass, which a pipeline skips unless the condition holds.
    pub const fn when(self, applies: fn(&T) -> bool) -> Self {
        Self { applies, ..self }
    }

    pub fn applies_to(&self, subject: &T) -> bool {
        (self.applies)(subject)
    }

    /// Runs the pass whatever its condition says. IR that fails to verify is the compiler's own fault, and ends its
    /// process like any other.
    pub fn run(&self, subject: &mut T, verify: bool) -> Result<(), String> {
        match self.body {
            Body::Infallible(body) => body(subject),
            Body::Fallible(body) => body(subject)?,
        }
        if verify && let Err(fault) = subject.verify() {
            panic!("the IR is wrong after {}: {fault}", self.name);
        }
        Ok(())
    }
}

/// Runs the passes that apply, in order. With `verify`, it checks what each one leaves.
pub fn run<T: Subject>(passes: &[Pass<T>], subject: &mut T, verify: bool) -> Result<(), String> {
    for pass in passes {
        if pass.applies_to(subject) {
            pass.run(subject, verify)?;
        }
    }
    Ok(())
}
