//! `cargo xtask bench [NAME...]` runs the scripts in `bench/`, each of which times us beside a peer.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

/// With no names, it runs them all. The peers' Python packages go into `target/bench`.
pub fn run(names: &[&str]) -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let run = |command: &mut Command| {
        // ring is built again whenever it sees other values of what `cargo run` sets for this program.
        let own =
            std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"));
        own.for_each(|(name, _)| _ = command.env_remove(name));
        ensure!(command.current_dir(&root).status()?.success(), "failed: {command:?}");
        Ok(())
    };
    let mut scripts: Vec<_> = root.join("bench").read_dir()?.flatten().map(|entry| entry.path()).collect();
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "py"));
    scripts.retain(|path| names.is_empty() || names.iter().any(|name| path.ends_with(format!("{name}.py"))));
    scripts.sort();
    ensure!(scripts.len() >= names.len(), "bench/ has no script for one of {names:?}");

    run(Command::new(env!("CARGO")).args(["build", "--release"]))?;
    run(Command::new("python3").args(["-m", "venv", "target/bench"]))?;
    let python = || Command::new(root.join("target/bench/bin/python"));
    for script in scripts {
        let requirements = script.with_extension("requirements.txt");
        if requirements.exists() {
            run(python().args(["-m", "pip", "install", "--quiet", "--requirement"]).arg(requirements))?;
        }
        println!("\n# {}", script.file_stem().unwrap_or_default().display());
        run(python().arg(script).arg("target/release/cellwitness"))?;
    }
    Ok(())
}
