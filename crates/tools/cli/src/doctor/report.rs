//! The doctor's report, for people and as JSON.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use weft_abi::note::NoteState;
use weft_doctor::{Facts, Finding, Sandbox, Severity};
use weft_probe::{Device, Outcome};

use crate::terminal::{BAD, COMMAND, FAINT, GOOD, HEADING, WARNING};

pub fn to_json(facts: &Facts, findings: &[Finding], healthy: bool) -> Value {
    let text = |path: &std::path::Path| path.display().to_string();
    let platforms = |outcome: &Outcome| -> Value {
        let device = |device: &Device| {
            let properties = &device.properties;
            let error = device.kernel.clone().and_then(Result::err);
            json!({ "name": properties.name(), "type": properties.device_type(), "works": device.works(), "error": error })
        };
        let each = outcome.platforms.iter().map(|platform| {
            let name = platform.properties.name();
            let version = platform.properties.text("CL_PLATFORM_VERSION");
            json!({ "name": name, "version": version, "devices": platform.devices.iter().map(device).collect::<Value>() })
        });
        each.collect()
    };
    let drivers = facts.trials.iter().map(|trial| {
        json!({
            "file": trial.entry.file.as_deref().map(text),
            "library": trial.library.as_deref().map(text),
            "error": trial.entry.library.as_ref().err().map(ToString::to_string).or_else(|| trial.outcome.error()),
            "platforms": platforms(&trial.outcome),
            "notes": trial.outcome.notes,
        })
    });
    let gpus = facts
        .hardware
        .gpus
        .iter()
        .map(|gpu| json!({ "vendor": gpu.vendor, "description": gpu.to_string(), "kernel_driver": gpu.driver }));
    let loader = facts.loader.as_ref().map(|loader| {
        json!({
            "path": text(&loader.path),
            "kind": loader.kind.to_string(),
            "version": format!("{}.{}", loader.version.0, loader.version.1),
            "platforms": facts.joint_trial.through_loader.as_ref().map(platforms),
        })
    });
    let machine = &facts.machine;
    json!({
        "healthy": healthy,
        "machine": {
            "system": machine.system,
            "kernel": machine.kernel,
            "board": machine.board,
            "sandbox": machine.sandbox,
            "wsl": machine.is_wsl,
            "gpus": gpus.collect::<Value>(),
        },
        "program": facts.program.as_ref().map(|program| text(&program.path)),
        "loader": loader,
        "drivers": drivers.collect::<Value>(),
        "findings": findings,
    })
}

pub fn write(out: &mut impl Write, facts: &Facts, findings: &[Finding]) -> Result<()> {
    write_facts(out, facts)?;
    for finding in findings {
        let (style, word) = match finding.severity {
            Severity::Fault => (BAD, "fault"),
            Severity::Warning => (WARNING, "warning"),
            Severity::Note => (FAINT, "note"),
        };
        writeln!(
            out,
            "\n{style}{word}:{style:#} {HEADING}{}{HEADING:#} {FAINT}[{}]{FAINT:#}",
            finding.cause, finding.id
        )?;
        finding.evidence.iter().try_for_each(|line| writeln!(out, "  - {line}"))?;
        finding.commands.iter().try_for_each(|command| writeln!(out, "  $ {COMMAND}{command}{COMMAND:#}"))?;
        finding.advice.iter().try_for_each(|advice| writeln!(out, "  {advice}"))?;
    }
    let faults = findings.iter().filter(|finding| finding.severity == Severity::Fault).count();
    match faults {
        0 => writeln!(out, "\n{GOOD}OpenCL works.{GOOD:#}")?,
        1 => writeln!(out, "\n{BAD}1 fault.{BAD:#}")?,
        _ => writeln!(out, "\n{BAD}{faults} faults.{BAD:#}")?,
    }
    match &facts.program {
        _ if faults > 0 => {}
        Some(_) if weft_os::IS_WINDOWS => {}
        None => writeln!(out, "If one program still fails, try `weft doctor -- PROGRAM`.")?,
        Some(_) => writeln!(out, "If its workers still fail, see that it does not fork after its first OpenCL call.")?,
    }
    Ok(())
}

fn write_facts(out: &mut impl Write, facts: &Facts) -> Result<()> {
    let machine = &facts.machine;
    let place = match machine.sandbox {
        Some(Sandbox::Container) => ", in a container",
        Some(Sandbox::Flatpak) => ", in a Flatpak",
        Some(Sandbox::Snap) => ", in a snap",
        None if machine.is_wsl => ", in WSL",
        None => "",
    };
    let kernel = if weft_os::IS_WINDOWS { "build" } else { "Linux" };
    let mut lines = vec![("System", format!("{}, {kernel} {}{place}", machine.system, machine.kernel))];
    lines.extend(machine.board.iter().map(|board| ("Board", board.clone())));
    lines.extend(facts.hardware.gpus.iter().map(|gpu| ("GPU", gpu.to_string())));
    lines.extend(facts.program.iter().map(|program| ("Program", program.path.display().to_string())));
    lines.push(match &facts.loader {
        Some(loader) => {
            let (major, minor) = loader.version;
            ("Loader", format!("{} ({}, OpenCL {major}.{minor})", loader.path.display(), loader.kind))
        }
        None => ("Loader", "none".into()),
    });
    for trial in &facts.trials {
        lines.push(("Driver", trial.name().to_string()));
        lines.extend(results(&trial.outcome).into_iter().map(|line| ("", line)));
    }
    if facts.trials.is_empty() {
        lines.push(("Driver", "none registered".into()));
        let seen = facts.joint_trial.through_loader.iter().filter(|seen| !seen.platforms.is_empty());
        lines.extend(seen.flat_map(results).map(|line| ("", line)));
    }
    Ok(lines.iter().try_for_each(|(label, text)| writeln!(out, "{HEADING}{label:8}{HEADING:#} {text}"))?)
}

fn results(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    for platform in &outcome.platforms {
        let name = platform.properties.name();
        if platform.devices.is_empty() {
            lines.push(format!("{FAINT}empty{FAINT:#}  {name} has no device"));
        }
        for device in &platform.devices {
            let (style, word, deed) = match (device.works(), device.properties.is_fixed_function()) {
                (true, false) => (GOOD, "ok", "ran a kernel"),
                (true, true) => (GOOD, "ok", "opens, and has only built-in kernels"),
                (false, _) => (BAD, "failed", "ran no kernel"),
            };
            lines.push(format!("{style}{word:6}{style:#} {name}: {} {deed}", device.properties.name()));
        }
    }
    let remarks = outcome.notes.iter().filter(|note| note.state == NoteState::Present);
    lines.extend(remarks.map(|note| format!("       {}: {}", note.subject, note.text)));
    if lines.is_empty() {
        let is_sound = outcome.refusal == Some(weft_vendors::OpenError::NoPlatform);
        lines.push(if is_sound {
            format!("{FAINT}empty{FAINT:#}  no platform")
        } else {
            format!("{BAD}failed{BAD:#} see below")
        });
    }
    lines
}
