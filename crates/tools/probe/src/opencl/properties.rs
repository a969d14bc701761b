//! The properties of one platform or device, by the specification's names.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::catalogue::{self, Condition, Group};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Properties(pub Map<String, Value>);

impl Properties {
    /// Empty where the driver gave no answer.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(Value::as_str).unwrap_or_default().trim()
    }

    pub fn number(&self, name: &str) -> u64 {
        self.0.get(name).and_then(Value::as_u64).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.either("NAME")
    }

    pub fn version(&self) -> (u32, u32) {
        weft_vendors::parse_version(self.either("VERSION")).unwrap_or((1, 0))
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        self.either("EXTENSIONS").split_whitespace().any(|name| name == extension)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.0.get(name).and_then(Value::as_bool).unwrap_or_default()
    }

    /// Whether a bit field, or a list of names with versions, has this name.
    pub fn lists(&self, name: &str, wanted: &str) -> bool {
        let mut items = self.0.get(name).and_then(Value::as_array).into_iter().flatten();
        items.any(|item| item == wanted || item["name"] == wanted)
    }

    /// "CPU", "GPU", "ACCELERATOR" or "CUSTOM".
    pub fn device_type(&self) -> &str {
        let types = self.0.get("CL_DEVICE_TYPE").and_then(Value::as_array).into_iter().flatten();
        let mut words = types.filter_map(|name| name.as_str()?.strip_prefix("CL_DEVICE_TYPE_"));
        words.find(|&word| word != "DEFAULT").unwrap_or("CUSTOM")
    }

    /// Whether the device runs only its built-in kernels, by design.
    pub fn is_fixed_function(&self) -> bool {
        self.lists("CL_DEVICE_TYPE", "CL_DEVICE_TYPE_CUSTOM")
    }

    fn either(&self, name: &str) -> &str {
        let owner = if self.0.contains_key("CL_DEVICE_TYPE") { "DEVICE" } else { "PLATFORM" };
        self.text(&format!("CL_{owner}_{name}"))
    }
}

/// A `cl_version` as "3.0.0".
pub fn version_text(packed: u64) -> String {
    format!("{}.{}.{}", packed >> 22, packed >> 12 & 0x3ff, packed & 0xfff)
}

pub fn of_platform(query: impl Fn(u32) -> Option<Vec<u8>>) -> Properties {
    read(catalogue::PLATFORM, query)
}

pub fn of_device(all: bool, query: impl Fn(u32) -> Option<Vec<u8>>) -> Properties {
    read(if all { catalogue::DEVICE } else { &catalogue::DEVICE[..1] }, query)
}

fn read(groups: &[Group], query: impl Fn(u32) -> Option<Vec<u8>>) -> Properties {
    let mut properties = Properties::default();
    for (condition, rows) in groups {
        let applies = match *condition {
            Condition::Since(major, minor) => properties.version() >= (major, minor),
            Condition::Extension(name) => properties.has_extension(name),
        };
        if applies {
            let answers = rows.iter().filter_map(|&(code, name, kind)| Some((name.into(), kind.decode(&query(code)?))));
            properties.0.extend(answers);
        }
    }
    properties
}
