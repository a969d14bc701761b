//! A `tracing` subscriber that writes one line to stderr for each event.
//!
//! The driver links its own copy of `tracing`, so this never meets the application's subscriber.

use std::{
    fmt::{Debug, Write as _},
    time::Instant,
};

use tracing::{Event, Level, Metadata, Subscriber, field::Field, level_filters::LevelFilter, span};

struct Log {
    level: Level,
    start: Instant,
}

pub fn start(level: Level) {
    // A program that links this crate and has a subscriber already keeps it.
    let _ = tracing::subscriber::set_global_default(Log { level, start: Instant::now() });
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.level
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level.into())
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = String::from("weft:");
        if self.level >= Level::DEBUG {
            let _ = write!(line, " [{} +{:.3} ms]", std::process::id(), self.start.elapsed().as_secs_f64() * 1e3);
        }
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        line.push('\n');
        weft_os::stdio::print_error(&line);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
