//! Who may do what with a file, in POSIX's terms on every system.

#[derive(Clone, Copy, Debug)]
pub struct Ownership {
    pub user: u32,
    pub group: u32,
    pub mode: u32,
}
