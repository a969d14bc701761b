//! Keeps the library loaded, since its threads outlive any handle that the application has.

fn main() {
    // A DLL pins itself, and has only its own names.
    if std::env::var_os("CARGO_CFG_WINDOWS").is_some() {
        return;
    }
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The loader exports the same names, and must not stand in for the library's own.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
}
