//! Takes the place of the functions that MinGW's C library gets wrong, or computes too loosely for a reference.

macro_rules! replace {
    ($($name:ident($($argument:ident),*): $float:ty;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $float),*) -> $float {
            libm::$name($($argument),*)
        }
    )*};
}

replace! {
    acosh(x): f64;
    asinh(x): f64;
    atanh(x): f64;
    cos(x): f64;
    lgamma(x): f64;
    round(x): f64;
    sin(x): f64;
    tan(x): f64;
    tgamma(x): f64;
    fma(x, y, z): f64;
    fmaf(x, y, z): f32;
    pow(x, y): f64;
    roundf(x): f32;
}
