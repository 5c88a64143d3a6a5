//! Compiles the extension's C++, and DuckDB itself for a host that exports none of it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::process::{require, run};
use crate::tools::{self, DUCKDB_VERSION};
use crate::workspace::{Profile, Workspace};

const SOURCES: &str = "paimon-duckdb/cpp";
const BRIDGE: &str = "paimon-duckdb/src/bridge/mod.rs";
/// Without `NDEBUG`, DuckDB's classes are not those of its releases.
const FLAGS: [&str; 6] = [
    "-std=c++17",
    "-DNDEBUG",
    "-fPIC",
    "-fvisibility=hidden",
    "-ffunction-sections",
    "-fdata-sections",
];

pub(super) fn compiler() -> Result<Command> {
    let chosen = std::env::var_os("CXX").map(PathBuf::from);
    Ok(Command::new(chosen.map_or_else(|| require("c++", "install a C++17 compiler"), Ok)?))
}

/// DuckDB's source, which the crate `libduckdb-sys` carries.
pub(super) struct DuckDb {
    folder: PathBuf,
    includes: Vec<PathBuf>,
    sources: Vec<String>,
}

impl DuckDb {
    pub(super) fn unpack(workspace: &Workspace) -> Result<Self> {
        let folder = workspace.target.join("tools/duckdb-source");
        tools::install(&folder, "DuckDB's source", DUCKDB_VERSION, || {
            fs::create_dir_all(&folder)?;
            run(Command::new("tar").arg("xzf").arg(archive(workspace)?).arg("-C").arg(&folder))
        })?;
        let manifest: Value =
            serde_json::from_slice(&fs::read(folder.join("duckdb/manifest.json"))?)?;
        let list = |name: &str| {
            let items = manifest["base"][name].as_array().into_iter().flatten();
            items.filter_map(Value::as_str).map(String::from)
        };
        let includes = list("include_dirs").map(|path| folder.join("duckdb").join(path));
        Ok(Self {
            includes: includes.chain([folder.join("duckdb")]).collect(),
            sources: list("cpp_files").collect(),
            folder,
        })
    }

    /// An interrupted build goes on where it stopped.
    pub(super) fn static_library(&self, workspace: &Workspace) -> Result<PathBuf> {
        let folder = workspace.target.join(format!("tools/duckdb-library-{DUCKDB_VERSION}"));
        let library = folder.join("libduckdb.a");
        if !library.exists() {
            eprintln!(
                "Compiling DuckDB in {}, once. It takes about 20 CPU-minutes.",
                folder.display()
            );
            let job = |source: &String| {
                (self.folder.join(source), folder.join(source.replace('/', "-") + ".o"))
            };
            let objects = self.compile(self.sources.iter().map(job).collect(), &["-O1", "-w"])?;
            let draft = library.with_extension("draft");
            run(Command::new("ar").arg("rcs").arg(&draft).args(&objects))?;
            fs::rename(draft, &library)?;
            objects.iter().try_for_each(fs::remove_file)?;
        }
        Ok(library)
    }

    /// Each object is named after all that goes into it, so that checkouts can share the folder.
    pub(super) fn extension_objects(
        &self,
        workspace: &Workspace,
        profile: Profile,
    ) -> Result<Vec<PathBuf>> {
        let folder = workspace.outputs(profile).join("duckdb-objects");
        generate_bridge(workspace, &folder)?;
        let include = format!("-I{}", folder.display());
        let level = if profile == Profile::Release { "-O2" } else { "-O0" };
        let flags = [level, "-Wall", "-Werror=return-type", &include];
        let mut sources = tools::entries(&workspace.root.join(SOURCES))?;
        sources.retain(|path| path.extension().is_some_and(|extension| extension == "cpp"));
        let mut jobs = Vec::new();
        for source in sources.into_iter().chain([folder.join("bridge.cpp")]) {
            let mut recipe = DefaultHasher::new();
            (DUCKDB_VERSION, FLAGS, flags, fs::read(folder.join("bridge.hpp"))?).hash(&mut recipe);
            hash_with_headers(&source, &mut recipe)?;
            let name = source.file_stem().unwrap_or_default().to_string_lossy();
            jobs.push((source.clone(), folder.join(format!("{name}-{:016x}.o", recipe.finish()))));
        }
        let objects = self.compile(jobs, &flags)?;
        let is_stale =
            |path: &PathBuf| path.extension().is_some_and(|e| e == "o") && !objects.contains(path);
        tools::entries(&folder)?.into_iter().filter(is_stale).try_for_each(fs::remove_file)?;
        Ok(objects)
    }

    /// On all cores, those of the sources whose objects are missing.
    pub(super) fn compile(
        &self,
        jobs: Vec<(PathBuf, PathBuf)>,
        flags: &[&str],
    ) -> Result<Vec<PathBuf>> {
        let missing = Mutex::new(jobs.iter().filter(|(_, object)| !object.exists()));
        let next = || missing.lock().ok()?.next();
        let work = || {
            while let Some((source, object)) = next() {
                let draft = object.with_extension("draft");
                fs::create_dir_all(object.parent().context("an object has no folder")?)?;
                let mut command = compiler()?;
                command.arg("-c").arg(source).arg("-o").arg(&draft).args(FLAGS).args(flags);
                run(command
                    .args(self.includes.iter().flat_map(|path| [Path::new("-isystem"), path])))?;
                fs::rename(draft, object)?;
            }
            anyhow::Ok(())
        };
        let cores = std::thread::available_parallelism()?.get();
        std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
        })?;
        Ok(jobs.into_iter().map(|(_, object)| object).collect())
    }
}

fn archive(workspace: &Workspace) -> Result<PathBuf> {
    let mut cargo = workspace.command("cargo");
    let output = cargo
        .args(["metadata", "--locked", "--format-version=1"])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "`cargo metadata` failed");
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest =
        packages.find(|package| package["name"] == "libduckdb-sys").map(|p| &p["manifest_path"]);
    let manifest =
        manifest.and_then(Value::as_str).context("the workspace lacks `libduckdb-sys`")?;
    Ok(Path::new(manifest).with_file_name("duckdb.tar.gz"))
}

fn generate_bridge(workspace: &Workspace, folder: &Path) -> Result<()> {
    let tokens = fs::read_to_string(workspace.root.join(BRIDGE))?
        .parse()
        .map_err(|e| anyhow!("{BRIDGE}: {e}"))?;
    let code = cxx_gen::generate_header_and_cc(tokens, &cxx_gen::Opt::default());
    let code = code.map_err(|error| anyhow!("{BRIDGE}: {error}"))?;
    fs::create_dir_all(folder)?;
    // The generated header has only the parts of the library's own that it needs itself.
    fs::write(folder.join("bridge.hpp"), [cxx_gen::HEADER.as_bytes(), &code.header].concat())?;
    Ok(fs::write(folder.join("bridge.cpp"), code.implementation)?)
}

fn hash_with_headers(source: &Path, recipe: &mut DefaultHasher) -> Result<()> {
    let text =
        fs::read_to_string(source).with_context(|| format!("cannot read {}", source.display()))?;
    text.hash(recipe);
    let included =
        text.lines().filter_map(|line| line.strip_prefix("#include \"")?.strip_suffix('"'));
    let mut own = included.map(|name| source.with_file_name(name)).filter(|header| header.exists());
    own.try_for_each(|header| hash_with_headers(&header, recipe))
}
