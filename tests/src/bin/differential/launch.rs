//! The launch of a generated kernel, which its first line describes.

use std::fmt;

use weft_tests::Range;

pub const MAX_ITEMS: usize = 1536;
/// Every key is under this power of two.
pub const KEY_LIMIT: usize = 128;

pub struct Launch {
    pub range: Range,
    /// The size that the kernel requires, or else the device's own.
    pub sub_group: usize,
    /// Between 1 and the number of work-items.
    pub n: usize,
    /// Up to 7.
    pub stride: usize,
    /// `wrap`, as the kernel sees it, is 2^32 less this.
    pub shortfall: usize,
    pub key: usize,
    /// For the build.
    pub options: Vec<String>,
}

impl Launch {
    pub fn parse(source: &str) -> Self {
        let words = source.lines().next().unwrap_or_default().split(' ');
        let field = |name: &str| {
            let (_, list) = words.clone().filter_map(|word| word.split_once('=')).find(|&(key, _)| key == name)?;
            list.split(',').map(|number| number.parse().ok()).collect::<Option<Vec<usize>>>()
        };
        let needed = |name| field(name).unwrap_or_else(|| panic!("the kernel's first line lacks {name}"));
        let range = Range { global: needed("global"), group: field("group"), offset: field("offset") };
        let [sub_group, n, stride, shortfall, key] =
            ["sub_group", "n", "stride", "shortfall", "key"].map(|name| needed(name)[0]);
        let options = words.filter(|word| word.starts_with('-')).map(String::from).collect();
        Self { range, sub_group, n, stride, shortfall, key, options }
    }

    pub fn items(&self) -> usize {
        self.range.global.iter().product()
    }

    /// The work-items of a whole group, or 1 where the driver chooses.
    pub fn group_size(&self) -> usize {
        self.range.group.iter().flatten().product()
    }

    pub fn groups(&self) -> usize {
        let Some(group) = &self.range.group else { return self.items() };
        self.range.global.iter().zip(group).map(|(items, size)| items.div_ceil(*size)).product()
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { range: Range { global, group, offset }, sub_group, n, stride, shortfall, key, options } = self;
        write!(formatter, "//")?;
        for (name, sizes) in [("global", Some(global)), ("group", group.as_ref()), ("offset", offset.as_ref())] {
            if let Some(sizes) = sizes {
                write!(formatter, " {name}={}", sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(","))?;
            }
        }
        write!(formatter, " sub_group={sub_group} n={n} stride={stride} shortfall={shortfall} key={key}")?;
        options.iter().try_for_each(|option| write!(formatter, " {option}"))
    }
}
