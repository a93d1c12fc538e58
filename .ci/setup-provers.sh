# Verifpal, for the tests of `spec verify`. It is GPL, so it is only ever run as a separate program.
# Unoptimised it builds in about a minute, and the tests' models are small.
if ! command -v verifpal >/dev/null; then
    CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 \
        cargo install verifpal --version 1.6.7 --locked --ignore-rust-version --root target/provers
    export PATH="$PWD/target/provers/bin:$PATH"
fi
