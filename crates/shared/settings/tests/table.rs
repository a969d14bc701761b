//! Reading the variables.

use std::time::Duration;

use weft_settings::{CpuIsa, Settings, VARIABLES};

fn read(pairs: &[(&str, &str)]) -> (Settings, Vec<String>) {
    Settings::read(|name| pairs.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into()))
}

#[test]
fn values_are_read_as_people_type_them() {
    let (settings, warnings) = read(&[
        ("WEFT_CACHE_SIZE", "200 MB"),
        ("WEFT_BUILD_TIME_LIMIT", "1.5"),
        ("WEFT_CPU_ISA", "AVX2\r"),
        ("WEFT_DEVICES", "CUDA, cpu,"),
        ("WEFT_LOG", "1"),
        ("WEFT_ALIAS", ""),
    ]);
    assert_eq!(warnings, [] as [String; 0]);
    assert_eq!(settings.cache_size, 200 << 20);
    assert_eq!(settings.build_time_limit, Duration::from_millis(1500));
    assert_eq!(settings.cpu_isa, Some(CpuIsa::Avx2));
    assert_eq!(settings.devices.unwrap(), ["cuda", "cpu"]);
    assert!(settings.log.is_some() && settings.alias.is_none());
}

#[test]
fn a_senseless_value_is_named_and_the_default_stands() {
    for pair in [
        ("WEFT_CACHE_SIZE", "99999999999999G"),
        ("WEFT_BUILD_TIME_LIMIT", "nan"),
        ("WEFT_CPU_WIDTH", "3"),
        ("WEFT_CPU_THREADS", "0"),
        ("WEFT_CPU_MEMORY", "4"),
        ("WEFT_PERF_MAP", "maybe"),
        ("WEFT_DISABLE", "inline,magic"),
        ("WEFT_CHECK", "bounds,magic"),
    ] {
        let (settings, warnings) = read(&[pair]);
        assert_eq!(settings, read(&[]).0);
        assert!(warnings[0].contains(pair.0) && warnings[0].contains(pair.1), "{warnings:?}");
    }
}

#[test]
fn the_manual_lists_every_variable() {
    let page = include_str!("../../../../docs/settings.md");
    for variable in VARIABLES {
        assert!(page.contains(&format!("| `{}` |", variable.name)), "docs/settings.md lacks {}", variable.name);
    }
}
