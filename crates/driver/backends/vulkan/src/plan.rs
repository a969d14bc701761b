//! The code for one kind of launch: quick code at first, and code for its group size and its integers once it is hot.

use std::sync::Arc;

use weft_abi::vulkan::Shader;
use weft_abi::{Effort, Variant};
use weft_device::{Error, ErrorKind, Launch, Result};
use weft_program::INITIALIZER;
use weft_tiering::{Compile, Tiers};

use crate::bindings;
use crate::code::{Code, Maker};
use crate::cost::{Cost, Costs};
use crate::pipeline::PipelineSizes;

/// What all the launches of one plan share, and so what its tuned code may assume.
#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    /// That of the quick code.
    pub variant: Variant,
    /// Those for the last group.
    pub last: PipelineSizes,
    pub separate_buffers: bool,
    /// The most groups that one of Vulkan's may run.
    pub groups_per_block: u32,
}

pub struct Plan {
    pub key: Key,
    pub quick: Code,
    pub tiers: Arc<Tiers<Tuner>>,
    costs: Costs,
}

impl Plan {
    pub fn new(maker: &Maker, key: Key, quick: Code) -> Self {
        let Key { last, separate_buffers, groups_per_block, .. } = key;
        let group = (last.group == last.enqueued).then_some(last.group);
        let variant = Variant { group, separate_buffers, width: Some(groups_per_block), ..key.variant.clone() };
        let description = &maker.source.description;
        // Variables may point into the constants of the code that gave them their values.
        let is_pinned = description.name == INITIALIZER;
        let setting = if is_pinned { Some(Effort::Quick) } else { weft_settings::get().vulkan_effort };
        let history = maker.source.history(&maker.owner.features).clone();
        let tiers = Tiers::new(Tuner { maker: maker.clone(), last }, description, history, variant, None, setting);
        Self { key, quick, tiers, costs: Costs::default() }
    }

    pub fn of(launch: &Launch) -> Result<&Self> {
        let foreign = || Error::new(ErrorKind::Resources, "the launch's code was made for another device");
        launch.code.downcast_ref().ok_or_else(foreign)
    }

    /// All versions share it. Only quick code shows every argument that steers a loop.
    pub fn cost(&self, launch: &Launch) -> Arc<Cost> {
        let groups = launch.grid.group_count().iter().product();
        self.costs.of(groups, &self.quick.module.shader.loop_bounds, &launch.arguments)
    }
}

/// Takes note of a launch, and gives the best code that is ready for it.
pub fn start_launch(launch: &Launch) -> Result<&Code> {
    let plan = Plan::of(launch)?;
    let tuned = plan.tiers.start_untimed_launch(&launch.grid, &launch.arguments).and_then(Option::as_ref);
    Ok(tuned.filter(|code| bindings::check(&code.module, &launch.arguments).is_ok()).unwrap_or(&plan.quick))
}

pub struct Tuner {
    maker: Maker,
    last: PipelineSizes,
}

impl Tuner {
    fn load(&self, variant: &Variant, shader: Shader) -> Result<Option<Code>> {
        if self.maker.check_fit(&shader, self.last).is_err() {
            return Ok(None);
        }
        let _generating = weft_journal::Generating::start(&self.maker.source.description.name);
        self.maker.code(Arc::new(self.maker.module(variant, shader)?), self.last).map(Some)
    }
}

impl Compile for Tuner {
    /// `None` if the GPU cannot hold its groups, as it can the quick code's.
    type Code = Option<Code>;

    fn compile(&self, variant: &Variant) -> Result<Self::Code> {
        self.load(variant, self.maker.source.generate(&self.maker.owner.features, variant)?.code)
    }

    fn recall(&self, variant: &Variant) -> Option<Self::Code> {
        self.load(variant, self.maker.source.recall(&self.maker.owner.features, variant)?.code).ok()
    }

    fn accepts(&self, code: &Self::Code) -> bool {
        code.is_some()
    }
}
