//! The tuning file: constants measured on one machine. They change speed and never results, so
//! the ranks of a job need not agree on them.

pub(crate) mod providers;
pub(crate) mod text;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use crate::planner::Model;
use crate::{Error, ErrorKind, Result};

/// No tuning file comes near this; it keeps a wrong path from filling the memory.
const MAX_BYTES: u64 = 1 << 20;

/// What a tuning file holds. It displays as that file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    /// By the provider's name.
    pub providers: BTreeMap<String, Model>,
    /// By the device's model: a launch shape's group size, work per item and access width.
    pub devices: BTreeMap<String, [usize; 3]>,
}

impl Tuning {
    /// Reads the file at `path`.
    pub fn load(path: &Path) -> Result<Self> {
        let remedy = "write it with `sateen tune`, or unset SATEEN_TUNING";
        let bytes = read(path)
            .map_err(|cause| refusal(path, format!("cannot be read: {cause}; {remedy}")))?;
        text::parse(&bytes).map_err(|fault| refusal(path, fault))
    }

    /// What [`update`](Self::update) would start from: nothing, if the file is absent or empty.
    pub fn load_to_update(path: &Path) -> Result<Self> {
        match fs::metadata(path) {
            Ok(found) if !found.is_file() => Err(refusal(path, "is not a file; name another")),
            Ok(found) if found.len() != 0 => Self::load(path),
            _ => Ok(Self::default()),
        }
    }

    /// Applies `change` to the file at `path`. A reader sees the old file or the new, never a part.
    pub fn update(path: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let failed = |cause| Error::system(format_args!("write {}", path.display()), cause);
        // A symbolic link stays one.
        let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
        // Two updates take turns, where the file system can lock.
        let folder = File::open(real.parent().unwrap_or(&real));
        let _turn = folder.and_then(|folder| folder.lock().map(|()| folder));
        let mut tuning = Self::load_to_update(path)?;
        change(&mut tuning);
        replace(&real, &tuning.to_string()).map_err(failed)
    }
}

fn refusal(path: &Path, fault: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Setting, format_args!("the tuning file {} {fault}", path.display()))
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(".{}.new", std::process::id()));
    let mut file = File::create_new(&draft)?;
    let mut finish = || {
        if let Ok(old) = fs::metadata(path) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    finish().inspect_err(|_| drop(fs::remove_file(&draft)))
}
