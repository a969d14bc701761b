//! The registry for the whole machine, and its devices and packages.

use std::{
    ffi::OsString,
    io,
    os::windows::ffi::OsStringExt,
    path::PathBuf,
    ptr::{null, null_mut},
};

use windows_registry::{LOCAL_MACHINE, Type};
use windows_sys::{Win32::Devices::DeviceAndDriverInstallation::*, core::GUID};

use super::{handle::wide, library::Library};
pub use crate::registry_value::Value;

pub fn values(key: &str) -> Vec<(String, Value)> {
    let convert = |value: windows_registry::Value| match value.ty() {
        Type::U32 => value.try_into().map(Value::Number).ok(),
        Type::String | Type::ExpandString => value.try_into().map(|text| Value::Texts(vec![text])).ok(),
        Type::MultiString => Vec::<String>::try_from(value)
            .ok()
            .map(|all| all.into_iter().filter(|text| !text.is_empty()).collect())
            .map(Value::Texts),
        _ => None,
    };
    let Ok(key) = LOCAL_MACHINE.open(key) else { return Vec::new() };
    key.values().into_iter().flatten().map(|(name, value)| (name, convert(value).unwrap_or(Value::Other))).collect()
}

/// The low half of the result is the system's own code.
fn as_io_error(result: i32) -> io::Error {
    io::Error::from_raw_os_error(result & 0xffff)
}

pub fn set_number(key: &str, name: &str, number: u32) -> io::Result<()> {
    LOCAL_MACHINE.create(key).and_then(|key| key.set_u32(name, number)).map_err(|error| as_io_error(error.code().0))
}

pub fn remove_value(key: &str, name: &str) -> io::Result<()> {
    LOCAL_MACHINE.create(key).and_then(|key| key.remove_value(name)).map_err(|error| as_io_error(error.code().0))
}

/// The keys of a device that was taken out stay, so the class's own list will not do.
pub fn driver_keys(class: u128) -> Vec<String> {
    let mut device = SP_DEVINFO_DATA { cbSize: size_of::<SP_DEVINFO_DATA>() as u32, ..SP_DEVINFO_DATA::default() };
    let mut keys = Vec::new();
    // SAFETY: each structure has the size that is given, and the list is freed once. An invalid one has no device.
    unsafe {
        let list = SetupDiGetClassDevsW(&GUID::from_u128(class), null(), null_mut(), DIGCF_PRESENT);
        for index in 0.. {
            if SetupDiEnumDeviceInfo(list, index, &mut device) == 0 {
                break;
            }
            let mut name = [0u16; 256];
            let (place, size) = (name.as_mut_ptr().cast(), size_of_val(&name) as u32);
            if SetupDiGetDeviceRegistryPropertyW(list, &device, SPDRP_DRIVER, null_mut(), place, size, null_mut()) != 0
            {
                let name = String::from_utf16_lossy(&name);
                keys.push(format!(r"SYSTEM\CurrentControlSet\Control\Class\{}", name.trim_end_matches('\0')));
            }
        }
        SetupDiDestroyDeviceInfoList(list);
    }
    keys
}

pub fn package_folder(family: &str) -> Option<PathBuf> {
    type List = unsafe extern "system" fn(*const u16, *mut u32, *mut *mut u16, *mut u32, *mut u16) -> u32;
    type Locate = unsafe extern "system" fn(*const u16, *mut u32, *mut u16) -> u32;
    let mut names = [null_mut(); 16];
    let (mut text, mut path) = ([0; 4096], [0; 4096]);
    let (mut count, mut text_length, mut path_length) = (names.len() as u32, text.len() as u32, path.len() as u32);
    // SAFETY: those are the functions' types, and each buffer has the size that is given. Wine has neither function.
    unsafe {
        let system = Library::open("kernel32.dll").ok()?;
        let list: List = system.function("GetPackagesByPackageFamily").ok()?;
        let locate: Locate = system.function("GetPackagePathByFullName").ok()?;
        let listed = list(wide(family).as_ptr(), &mut count, names.as_mut_ptr(), &mut text_length, text.as_mut_ptr());
        (listed == 0 && count > 0 && locate(names[0], &mut path_length, path.as_mut_ptr()) == 0).then_some(())?;
    }
    Some(OsString::from_wide(path.split(|&unit| unit == 0).next()?).into())
}
