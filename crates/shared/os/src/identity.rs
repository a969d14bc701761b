//! What a processor is called. Each system reads that in its own way.

#[derive(Debug, PartialEq, Eq)]
pub struct Identity {
    pub name: String,
    pub vendor: String,
    pub vendor_id: u32,
    /// 0 where unknown.
    pub clock_mhz: u32,
}
