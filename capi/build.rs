//! Gives the library a soname for `make install`. With one, programs could not load it uninstalled.

fn main() {
    println!("cargo::rerun-if-env-changed=SONAME_OF_LIBSATEEN");
    if let Ok(soname) = std::env::var("SONAME_OF_LIBSATEEN") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname}");
    }
}
