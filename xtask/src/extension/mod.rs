//! Links the `paimon-duckdb` library and its C++ into a file that DuckDB loads.

mod compile;

use std::env::consts::{ARCH, OS};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use compile::{DuckDb, compiler};

use crate::process::{printed, run};
use crate::tools::{self, DUCKDB_VERSION};
use crate::workspace::{Profile, Workspace};

pub(crate) const FILE_NAME: &str = "paimon.duckdb_extension";
/// A second extension, which gives tests the type of secret that DuckDB's `httpfs` has.
const STAND_IN: &str = "integration-tests/duckdb/s3_secrets.cpp";
const FIELD_BYTES: usize = 32;
const SIGNATURE_BYTES: usize = 256;

/// Where the extension finds DuckDB's own code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    /// In itself, so that it loads anywhere.
    Standalone,
    /// In Python's `duckdb`, once that is loaded.
    Python,
    /// In the tools' copy of Python's `duckdb`, which it loads as a plain library. So tests can run
    /// in the stock command without compiling DuckDB.
    Borrowed,
}

pub(crate) fn build(workspace: &Workspace, profile: Profile) -> Result<()> {
    let mut cargo = match profile {
        Profile::Dev => workspace.cargo("build", profile),
        Profile::Release => workspace.build_packages(profile, &["paimon-duckdb"]),
    };
    run(cargo.arg("--lib"))?;
    let extension = workspace.outputs(profile).join(FILE_NAME);
    package(workspace, profile, Linkage::Standalone, &extension)?;
    println!("{}", extension.display());
    Ok(())
}

/// The files that tests load into the stock command. `PAIMON_TEST_STANDALONE` has them use the one
/// that users get.
pub(crate) fn package_for_tests(workspace: &Workspace) -> Result<()> {
    let folder = workspace.outputs(Profile::Dev).join("duckdb-tests");
    let is_standalone = std::env::var_os("PAIMON_TEST_STANDALONE").is_some();
    let linkage = if is_standalone { Linkage::Standalone } else { Linkage::Borrowed };
    package(workspace, Profile::Dev, linkage, &folder.join(FILE_NAME))?;

    let (duckdb, source) = (DuckDb::unpack(workspace)?, workspace.root.join(STAND_IN));
    let built = workspace.target.join("tools/duckdb-s3-secrets");
    let recipe = format!("{DUCKDB_VERSION} {}", fs::read_to_string(&source)?);
    tools::install(&built, "a stand-in for DuckDB's S3 secrets", &recipe, || {
        let objects = duckdb.compile(vec![(source, built.join("s3_secrets.o"))], &[])?;
        let inputs = objects.into_iter().chain(borrowed_libraries(workspace)?);
        link(inputs.map(Into::into).collect(), &built.join("s3_secrets.duckdb_extension"))
    })
}

/// Links the library that Cargo has built.
pub(crate) fn package(
    workspace: &Workspace,
    profile: Profile,
    linkage: Linkage,
    out: &Path,
) -> Result<()> {
    let duckdb = DuckDb::unpack(workspace)?;
    let mut files = duckdb.extension_objects(workspace, profile)?;
    files.push(workspace.outputs(profile).join("libpaimon_duckdb.a"));
    match linkage {
        Linkage::Standalone => files.push(duckdb.static_library(workspace)?),
        Linkage::Borrowed => files.extend(borrowed_libraries(workspace)?),
        Linkage::Python => {}
    }
    let flags = [
        (OS == "linux" && linkage != Linkage::Python, "-Wl,--no-undefined"),
        (OS == "macos" && linkage == Linkage::Python, "-Wl,-undefined,dynamic_lookup"),
        (OS == "linux" && profile == Profile::Release, "-s"),
    ];
    let flags = flags.into_iter().filter(|(applies, _)| *applies).map(|(_, flag)| flag.into());
    link(files.into_iter().map(Into::into).chain(flags).collect(), out)
}

fn link(inputs: Vec<OsString>, out: &Path) -> Result<()> {
    // Writing in place would corrupt a DuckDB that has the old file loaded.
    let draft = out.with_extension("draft");
    out.parent().map(fs::create_dir_all).transpose()?;
    let mut command = compiler()?;
    command.args(["-shared", "-pthread", "-o"]).arg(&draft);
    match OS {
        "linux" => command
            .args(quick_linker()?)
            .args(["-Wl,--gc-sections,--exclude-libs,ALL,--no-as-needed"])
            .args(inputs)
            .args(["-ldl", "-lrt"]),
        "macos" => command.args(inputs).args([
            "-Wl,-dead_strip",
            "-liconv",
            "-framework",
            "Security",
            "-framework",
            "CoreFoundation",
        ]),
        _ => bail!("the DuckDB extension is built on Linux and macOS"),
    };
    run(&mut command)?;
    File::options().append(true).open(&draft)?.write_all(&footer()?)?;
    Ok(fs::rename(draft, out)?)
}

/// The flags for the `lld` that comes with Rust, if it does. The system's linker takes a minute.
fn quick_linker() -> Result<Vec<String>> {
    let libraries = printed(Command::new("rustc").args(["--print", "target-libdir"]))?;
    let folder = Path::new(&libraries).with_file_name("bin/gcc-ld");
    Ok(if folder.exists() {
        vec![format!("-B{}", folder.display()), "-fuse-ld=lld".into()]
    } else {
        Vec::new()
    })
}

/// Python's `duckdb`, and a library with the names that it expects of Python. Nothing calls those.
fn borrowed_libraries(workspace: &Workspace) -> Result<[PathBuf; 2]> {
    let mut python = Command::new(tools::python_tools(workspace)?.join("python"));
    let find = "import importlib.util as util; print(util.find_spec('_duckdb').origin)";
    let module = printed(python.args(["-c", find]))?;
    let folder = workspace.target.join("tools/duckdb-without-python");
    let names = folder.join("libpython-names.so");
    tools::install(
        &folder,
        "stand-ins for Python's names",
        &format!("{DUCKDB_VERSION} {module}"),
        || {
            let wanted =
                printed(Command::new("nm").args(["--dynamic", "--undefined-only", &module]))?;
            let wanted = wanted
                .split_whitespace()
                .filter(|name| name.trim_start_matches('_').starts_with("Py"));
            fs::create_dir_all(&folder)?;
            fs::write(
                folder.join("names.cpp"),
                String::from_iter(wanted.map(|name| format!("char {name}[1024];\n"))),
            )?;
            run(compiler()?
                .args(["-shared", "-fPIC", "-o"])
                .arg(&names)
                .arg(folder.join("names.cpp")))
        },
    )?;
    Ok([module.into(), names])
}

fn footer() -> Result<Vec<u8>> {
    let version = concat!("v", env!("CARGO_PKG_VERSION"));
    let duckdb = format!("v{DUCKDB_VERSION}");
    let mut footer = b"\0\x93\x04\x10duckdb_signature\x80\x04".to_vec();
    for field in ["", "", "", "CPP", version, &duckdb, platform()?, "4"] {
        let end = footer.len() + FIELD_BYTES;
        footer.extend(field.as_bytes());
        footer.resize(end, 0);
    }
    // Unsigned.
    footer.extend([0; SIGNATURE_BYTES]);
    Ok(footer)
}

fn platform() -> Result<&'static str> {
    Ok(match (OS, ARCH) {
        ("linux", "x86_64") => "linux_amd64",
        ("linux", "aarch64") => "linux_arm64",
        ("macos", "x86_64") => "osx_amd64",
        ("macos", "aarch64") => "osx_arm64",
        _ => bail!("DuckDB's name for {OS} on {ARCH} is not known"),
    })
}
