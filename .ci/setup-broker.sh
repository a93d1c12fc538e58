# Tansu, a Kafka broker, for the test of `feed` and `watch --kafka`.
if ! command -v tansu >/dev/null; then
    CARGO_PROFILE_DEV_DEBUG=false cargo install tansu --version 0.6.0 --locked --features dynostore --debug --root target/broker
    export PATH="$PWD/target/broker/bin:$PATH"
fi
