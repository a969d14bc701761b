//! Who this process runs as.

use std::ptr::null_mut;

use windows_sys::Win32::Security::{
    GetSidSubAuthority, GetSidSubAuthorityCount, GetTokenInformation, TOKEN_MANDATORY_LABEL, TokenIntegrityLevel,
};

/// Users have no numbers here. It is root's 0 in an elevated process, and otherwise 1.
pub fn id() -> u32 {
    const MEDIUM: u32 = 0x2000;
    integrity_level().is_none_or(|level| level <= MEDIUM).into()
}

fn integrity_level() -> Option<u32> {
    /// Stands for this process's token without being opened.
    const OWN_TOKEN: isize = -4;
    let mut label = [0usize; 16];
    let (place, size, mut used) = (label.as_mut_ptr().cast(), size_of_val(&label) as u32, 0);
    let token = null_mut::<std::ffi::c_void>().with_addr(OWN_TOKEN as usize);
    // SAFETY: the buffer has that size. It then holds the label, whose identifier ends in the level.
    unsafe {
        (GetTokenInformation(token, TokenIntegrityLevel, place, size, &mut used) != 0).then_some(())?;
        let identifier = (*place.cast::<TOKEN_MANDATORY_LABEL>()).Label.Sid;
        Some(*GetSidSubAuthority(identifier, u32::from(*GetSidSubAuthorityCount(identifier)).checked_sub(1)?))
    }
}

pub fn groups() -> Vec<u32> {
    Vec::new()
}
