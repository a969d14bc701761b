//! The options of clBuildProgram, clCompileProgram and clLinkProgram.
//!
//! Only what is parsed here reaches clang, so no option can make it write a file or load a plug-in.

use serde::{Deserialize, Serialize};

use crate::Capabilities;

/// The call that the options were given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Build,
    Compile,
    Link,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// From `-cl-std`, as `__OPENCL_C_VERSION__` has it.
    pub standard: Option<u32>,
    /// The language is C++ for OpenCL, in the version that rests on `standard`.
    pub is_cxx: bool,
    /// In order: `-DNAME`, `-DNAME=VALUE` or `-UNAME`.
    pub macros: Vec<Vec<u8>>,
    pub include_paths: Vec<Vec<u8>>,
    /// Options that clang takes under the same name: for math and for warnings.
    pub flags: Vec<String>,
    /// Other vendors' options, as they were written.
    pub foreign: Vec<String>,
    pub code: CodeOptions,
    /// The portable IR keeps the text of the source, as under `-g`.
    pub embed_source: bool,
    /// `-cl-kernel-arg-info`
    pub kernel_arg_info: bool,
    /// `-cl-uniform-work-group-size`
    pub uniform_groups: bool,
    /// `-create-library`
    pub create_library: bool,
    /// A byte to fill private and local variables with, in an executable. No option of the API sets it.
    pub fill: Option<u8>,
}

/// The options that still matter when machine code is made. The portable IR keeps them with each kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeOptions {
    /// `-g`
    pub debug: bool,
    /// `-cl-opt-disable`
    pub opt_disable: bool,
    /// `-cl-fast-relaxed-math` or `-cl-unsafe-math-optimizations`
    pub relaxed_math: bool,
    /// `-cl-mad-enable`
    pub mad_enable: bool,
    /// `-cl-denorms-are-zero`
    pub flush_denormals: bool,
    /// `-cl-fp32-correctly-rounded-divide-sqrt`
    pub correctly_rounded: bool,
    pub nvidia: NvidiaOptions,
}

/// Those of cl_nv_compiler_options. Only a CUDA device heeds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NvidiaOptions {
    /// `-cl-nv-maxrregcount`
    pub max_registers: Option<u32>,
    /// `-cl-nv-opt-level`
    pub level: Option<u32>,
    /// `-cl-nv-verbose`
    pub verbose: bool,
}

impl NvidiaOptions {
    /// Takes an option with its value. `None` means that it is not one of these.
    fn add(&mut self, option: &str) -> Option<()> {
        match option.split_once(['=', ' ']) {
            Some(("-cl-nv-maxrregcount", count)) => {
                self.max_registers = Some(count.parse().ok().filter(|&count| count > 0)?)
            }
            Some(("-cl-nv-opt-level", level)) => self.level = Some(level.parse().ok()?),
            None if option == "-cl-nv-verbose" => self.verbose = true,
            _ => return None,
        }
        Some(())
    }
}

impl CodeOptions {
    /// Whether a debugger can read the kernel's variables.
    pub fn has_variables(self) -> bool {
        self.debug && self.opt_disable
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidOptions {
    #[error("the option '{0}' is unknown")]
    Unknown(String),
    #[error("the option '{0}' is not one for this call")]
    WrongStage(String),
    #[error("the option '{0}' needs a value")]
    NoValue(String),
    #[error("'{0}' does not begin with a macro's name")]
    MacroName(String),
    #[error(
        "'{0}' is no version of OpenCL C that Weft knows: CL1.0 to CL1.2, CL2.0, CL3.0, CL3.1, CLC++ and CLC++2021 are"
    )]
    Standard(String),
    #[error("a {0} in the options is never closed")]
    OpenQuote(char),
    #[error("-enable-link-options needs -create-library")]
    LinkOptionsWithoutLibrary,
}

/// Those that both the compiler and the linker take.
const MATH: &[&str] = &[
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
];

/// Permissions that Weft has no use for, and requests for what it always does.
const WITHOUT_EFFECT: &[&str] = &["-cl-no-subgroup-ifp", "-cl-strict-aliasing", "-O1", "-O2", "-O3"];

/// How the options begin that tune another vendor's compiler. Programs add them by the name of a device's vendor, which
/// need not have made its driver.
const OTHER_VENDORS: &[&str] = &[
    "-amd-",
    "-auto-prefetch-level",
    "-cl-amd-",
    "-cl-arm-",
    "-cl-img-",
    "-cl-intel-",
    "-cl-nv-",
    "-cl-qcom-",
    "-fbin-",
    "-fno-bin-",
    "-frontend=",
    "-igc_opts",
    "-nv-",
    "-qcom-",
    "-save-temps",
    "-ze-",
];
/// The same for whole options. Intel's `-s` names the source file for a debugger.
const OTHER_VENDORS_WORDS: &[&str] = &["-O4", "-O5", "-legacy", "-profiling", "-s"];

fn is_for_another_vendor(name: &str) -> bool {
    OTHER_VENDORS_WORDS.contains(&name) || OTHER_VENDORS.iter().any(|start| name.starts_with(start))
}

fn shown(word: &[u8]) -> String {
    String::from_utf8_lossy(word).into_owned()
}

impl Options {
    /// Parses the text, which need not be UTF-8: it can hold paths.
    pub fn parse(text: impl AsRef<[u8]>, stage: Stage) -> Result<Self, InvalidOptions> {
        let mut options = Self::default();
        let mut enable_link_options = false;
        let mut words = split(text.as_ref(), weft_os::IS_WINDOWS)?.into_iter().peekable();
        while let Some(word) = words.next() {
            let name = shown(&word);
            let for_linker_only = matches!(name.as_str(), "-create-library" | "-enable-link-options");
            if for_linker_only && stage != Stage::Link {
                return Err(InvalidOptions::WrongStage(name));
            }
            match (word.as_slice(), name.as_str()) {
                ([b'-', letter @ (b'D' | b'U' | b'I'), joined @ ..], _) => {
                    let value = if joined.is_empty() { words.next() } else { Some(joined.to_vec()) };
                    options.add_preprocessor_option(*letter, value.ok_or(InvalidOptions::NoValue(name))?)?;
                }
                (_, "-create-library") => options.create_library = true,
                (_, "-enable-link-options") => enable_link_options = true,
                _ if is_for_another_vendor(&name) => {
                    let value = words.next_if(|next| !name.contains('=') && !next.starts_with(b"-"));
                    let option = value.map_or(name.clone(), |value| format!("{name} {}", shown(&value)));
                    options.code.nvidia.add(&option);
                    options.foreign.push(option);
                }
                _ => options.add_flag(name)?,
            }
        }
        if enable_link_options && !options.create_library {
            return Err(InvalidOptions::LinkOptionsWithoutLibrary);
        }
        Ok(options)
    }

    /// The lines that a build's log begins with.
    pub fn notes(&self, capabilities: &Capabilities) -> String {
        let is_ignored = |option: &&String| !capabilities.takes_ptx() || NvidiaOptions::default().add(option).is_none();
        let note = |option| format!("note: the option '{option}' is for another vendor's driver, and is ignored\n");
        self.foreign.iter().filter(is_ignored).map(note).collect()
    }

    /// Adds `-D`, `-U` or `-I`, given by its letter.
    pub fn add_preprocessor_option(&mut self, letter: u8, value: Vec<u8>) -> Result<(), InvalidOptions> {
        if letter == b'I' {
            self.include_paths.push(value);
        } else if value.first().is_some_and(|first| first.is_ascii_alphabetic() || matches!(first, b'_' | b'$' | 128..))
        {
            self.macros.push([&[b'-', letter], value.as_slice()].concat());
        } else {
            return Err(InvalidOptions::MacroName(shown(&value)));
        }
        Ok(())
    }

    fn add_flag(&mut self, name: String) -> Result<(), InvalidOptions> {
        if let Some(standard) = name.strip_prefix("-cl-std=") {
            let capitals = standard.to_ascii_uppercase();
            self.is_cxx = capitals.starts_with("CLC++");
            self.standard = Some(match capitals.as_str() {
                "CL1.0" => 100,
                "CL1.1" => 110,
                "CL1.2" => 120,
                "CL2.0" | "CLC++" | "CLC++1.0" => 200,
                "CL3.0" | "CLC++2021" => 300,
                "CL3.1" => 310,
                _ => return Err(InvalidOptions::Standard(standard.into())),
            });
            return Ok(());
        }
        match name.as_str() {
            "-cl-opt-disable" | "-O0" => self.code.opt_disable = true,
            "-g" => self.code.debug = true,
            "-cl-kernel-arg-info" => self.kernel_arg_info = true,
            "-cl-uniform-work-group-size" => self.uniform_groups = true,
            "-cl-denorms-are-zero" => self.code.flush_denormals = true,
            "-cl-no-signed-zeroes" => self.flags.push("-cl-no-signed-zeros".into()),
            "-cl-mad-enable" | "-cl-single-precision-constant" | "-cl-fp32-correctly-rounded-divide-sqrt" | "-w" => {
                self.code.mad_enable |= name == "-cl-mad-enable";
                self.code.correctly_rounded |= name.ends_with("-divide-sqrt");
                self.flags.push(name);
            }
            math if MATH.contains(&math) => {
                self.code.relaxed_math |= matches!(math, "-cl-fast-relaxed-math" | "-cl-unsafe-math-optimizations");
                self.flags.push(name);
            }
            warning if is_warning(warning) => self.flags.push(name),
            other if WITHOUT_EFFECT.contains(&other) => {}
            _ => return Err(InvalidOptions::Unknown(name)),
        }
        Ok(())
    }
}

/// `-Werror`, `-Wall`, `-Wno-unused` and the like, but not `-Wp,...`, which passes options on.
fn is_warning(name: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-=+#".contains(&byte);
    name.strip_prefix("-W").is_some_and(|rest| !rest.is_empty() && rest.bytes().all(plain))
}

/// Splits at white space outside double quotes, and removes those. A backslash keeps its meaning to C, except before
/// a double quote or a space, which it makes plain. Single quotes group a whole word or a path, and elsewhere are
/// left for character constants.
///
/// Where backslashes separate folders, a path of `-I` may end in one, before its closing quote or the next option.
fn split(text: &[u8], paths_have_backslashes: bool) -> Result<Vec<Vec<u8>>, InvalidOptions> {
    let mut words: Vec<Vec<u8>> = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', None | Some(b'"')) => {
                let is_path =
                    word.iter().any(|word| word.starts_with(b"-I")) || words.last().is_some_and(|last| last == b"-I");
                let ends_word =
                    || quote.is_some() || bytes.clone().find(|&next| next != b' ').is_none_or(|next| next == b'-');
                let is_separator = paths_have_backslashes && is_path && ends_word();
                let plain = bytes.next_if(|&next| !is_separator && (next == b'"' || (next == b' ' && quote.is_none())));
                word.get_or_insert_default().push(plain.unwrap_or(byte));
            }
            (_, Some(open)) if byte == open => quote = None,
            (b'"' | b'\'', None) if byte == b'"' || matches!(word.as_deref(), None | Some(b"-I" | b"-D")) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (b' ' | b'\t'..=b'\r', None) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    quote.map_or(Ok(words), |open| Err(InvalidOptions::OpenQuote(open.into())))
}
