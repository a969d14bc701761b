//! Keeps the library loaded, since its threads outlive any handle that the application has.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The loader exports the same names, and must not stand in for the library's own.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
}
