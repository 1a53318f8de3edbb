fn main() {
    // maturin passes these to macOS's linker by itself, but a plain `cargo build` does not.
    pyo3_build_config::add_extension_module_link_args();
}
