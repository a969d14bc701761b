//! The operating system, what it runs inside, and who is asking.

use super::{Sysroot, variable};

#[derive(Clone, Copy, PartialEq)]
pub enum Distribution {
    Debian,
    Ubuntu,
    Fedora,
    Arch,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sandbox {
    Container,
    Flatpak,
    Snap,
}

pub struct Machine {
    pub system: String,
    /// The family whose packages it uses.
    pub distribution: Option<Distribution>,
    pub kernel: String,
    pub host_name: String,
    pub is_wsl: bool,
    pub sandbox: Option<Sandbox>,
    /// The device tree's name for the board.
    pub board: Option<String>,
    /// The device tree's list of what the board is compatible with.
    pub compatible: String,
    pub user: User,
}

pub struct User {
    pub id: u32,
    pub name: String,
    /// The groups that this process has.
    pub groups: Vec<u32>,
}

impl Machine {
    fn of_windows() -> Self {
        const FIRST_BUILD_OF_11: u32 = 22_000;
        let values = weft_os::registry::values(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion");
        let text = |name: &str| values.iter().find(|(other, _)| other == name).map(|(_, value)| value.texts().concat());
        let build = text("CurrentBuild").unwrap_or_default();
        let system = text("ProductName").unwrap_or("Windows".into());
        // The registry kept the older name.
        let is_11 = build.parse().is_ok_and(|build: u32| build >= FIRST_BUILD_OF_11);
        Self {
            system: if is_11 { system.replace("Windows 10", "Windows 11") } else { system },
            distribution: None,
            kernel: build,
            host_name: variable("COMPUTERNAME").unwrap_or_default(),
            is_wsl: false,
            sandbox: None,
            board: None,
            compatible: String::new(),
            user: User { id: weft_os::user::id(), name: variable("USERNAME").unwrap_or_default(), groups: Vec::new() },
        }
    }

    pub fn read(sysroot: &Sysroot) -> Self {
        if weft_os::IS_WINDOWS {
            return Self::of_windows();
        }
        let release = sysroot.text("/etc/os-release");
        let field = |name: &str| {
            let value = release.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
            value.unwrap_or_default().trim_matches(['"', '\'']).to_string()
        };
        let distribution = [field("ID"), field("ID_LIKE")].join(" ").split(' ').find_map(|id| match id {
            "debian" => Some(Distribution::Debian),
            "ubuntu" => Some(Distribution::Ubuntu),
            "fedora" | "rhel" => Some(Distribution::Fedora),
            "arch" => Some(Distribution::Arch),
            _ => None,
        });
        let sandboxes = [
            (sysroot.exists("/.flatpak-info"), Sandbox::Flatpak),
            (variable("SNAP").is_some(), Sandbox::Snap),
            (
                ["/.dockerenv", "/run/.containerenv", "/.singularity.d"].iter().any(|path| sysroot.exists(path)),
                Sandbox::Container,
            ),
            (sysroot.is_live() && variable("KUBERNETES_SERVICE_HOST").is_some(), Sandbox::Container),
        ];
        let kernel = sysroot.text("/proc/sys/kernel/osrelease");
        let device_tree =
            |name| sysroot.text(format!("/proc/device-tree/{name}")).replace('\0', " ").trim().to_string();
        Self {
            system: Some(field("PRETTY_NAME")).filter(|name| !name.is_empty()).unwrap_or("Linux".into()),
            distribution,
            is_wsl: kernel.to_lowercase().contains("microsoft"),
            kernel,
            host_name: sysroot.text("/proc/sys/kernel/hostname"),
            sandbox: sandboxes.into_iter().find_map(|(is, sandbox)| is.then_some(sandbox)),
            board: Some(device_tree("model")).filter(|model| !model.is_empty()),
            compatible: device_tree("compatible"),
            user: User::current(sysroot),
        }
    }
}

impl User {
    fn current(sysroot: &Sysroot) -> Self {
        let id = weft_os::user::id();
        let name = sysroot.account("/etc/passwd", id).map(|fields| fields[0].clone()).or_else(|| variable("USER"));
        Self { id, name: name.unwrap_or(id.to_string()), groups: weft_os::user::groups() }
    }
}

impl Sysroot {
    /// The four or more fields of the line for `id` in /etc/passwd or /etc/group.
    pub fn account(&self, file: &str, id: u32) -> Option<Vec<String>> {
        let text = self.text(file);
        let mut lines = text.lines().map(|line| line.split(':').map(String::from).collect::<Vec<_>>());
        lines.find(|fields| fields.len() >= 4 && fields[2].parse() == Ok(id))
    }
}
