//! A value of Windows's registry.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// A `REG_DWORD`.
    Number(u32),
    /// A string, or a list of them.
    Texts(Vec<String>),
    Other,
}

impl Value {
    pub fn texts(&self) -> &[String] {
        if let Self::Texts(texts) = self { texts } else { &[] }
    }
}
