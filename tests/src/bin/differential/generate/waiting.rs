//! Sub-groups that wait for each other, as they may on a device that promises them independent progress.

use super::{
    Generator,
    sharing::{Word, reset},
    types::UINT,
};
use crate::capabilities::Capability;

impl Generator<'_> {
    pub fn wait(&mut self) -> Option<String> {
        let [turn, chain] = self.group_words();
        let (fence, barrier) = (format!("mem_fence({});", turn.space.fence()), turn.space.barrier());
        let (target, value, data) = (self.target(), self.expression(UINT, false, 0), chain.address("uint"));
        let rank = self.pick(&[
            "get_num_sub_groups() - 1 - get_sub_group_id()",
            "get_num_sub_groups() - 1 - get_sub_group_id()",
            "(get_sub_group_id() + key + 1) % get_num_sub_groups()",
            "get_sub_group_id()",
        ]);
        let (is_leader, advance) = ("get_sub_group_local_id() == 0", format!("atomic_inc(&{});", turn.place));
        let step = format!("{fence}\n*{data} = *{data} * 31u + {value};\n{fence}");
        let body = match self.rng.u32(..10) {
            0..4 => format!("if ({is_leader}) {{\n{}\n{step}\n{advance}\n}}", self.wait_until(&turn, "rank")),
            // All the lanes wait, and one acts.
            4 | 5 => format!(
                "{}\nsub_group_barrier({});\nif ({is_leader}) {{\n{step}\n{advance}\n}}",
                self.wait_until(&turn, "rank"),
                turn.space.fence()
            ),
            // One produces, and the others consume.
            6 => format!(
                "if (rank == 0) {{\nif ({is_leader}) {{\n{step}\n{advance}\n}}\n}} else {{\n{}\n{fence}\n\
                 {target} ^= *{data};\n}}",
                self.wait_until(&turn, "1")
            ),
            // A barrier that is made of atomics.
            7 => format!(
                "if ({is_leader}) {{\natomic_add({data}, {value});\n{fence}\n{advance}\n{}\n{fence}\n\
                 {target} ^= *{data};\n}}",
                self.wait_until(&turn, "(int)get_num_sub_groups()")
            ),
            _ => {
                let tile = self.free_tile()?;
                let semaphores = format!("(volatile {} int *){}", tile.space.name(), tile.name);
                format!(
                    "{0}\n{1}[lid] = 0;\n{0}\nif ({is_leader}) {{\n\
                     while (rank > 0 && atomic_dec({semaphores} + rank) <= 0) atomic_inc({semaphores} + rank);\n\
                     {step}\nif (rank + 1 < get_num_sub_groups()) atomic_inc({semaphores} + rank + 1);\n}}",
                    tile.space.barrier(),
                    tile.name
                )
            }
        };
        let setup = reset(&[(&turn, "0"), (&chain, "0")]);
        let after = if self.chance(30) { self.sub_group() } else { String::new() };
        Some(format!("{{\n{setup}int rank = {rank};\n{body}\n{after}\n{barrier}\n{target} += {};\n}}", chain.place))
    }

    /// Waits until the word has this value, which it keeps until the waiter acts.
    fn wait_until(&mut self, word: &Word, value: &str) -> String {
        let space = word.space.name();
        let look = match self.rng.u32(..12) {
            0 => "atomic_cmpxchg(at, wanted, wanted)".into(),
            1 => "atomic_cmpxchg(at, -1, -1)".into(),
            2 => "atomic_max(at, INT_MIN)".into(),
            3 => "atomic_min(at, 1000)".into(),
            4 => "atomic_and(at, -1)".into(),
            5 => format!("atomic_{}(at, 0)", self.pick(&["or", "xor", "add", "sub"])),
            6 => format!("atomic_{}(at, zero)", self.pick(&["or", "add"])),
            8 if self.device.has(Capability::RacingPolls) => {
                format!("(mem_fence({}), *({space} int *)at)", word.space.fence())
            }
            7 => format!("(mem_fence({}), *at)", word.space.fence()),
            _ => format!(
                "atomic_load_explicit((volatile {space} atomic_int *)at, memory_order_relaxed, memory_scope_work_group)"
            ),
        };
        let parameters = format!("volatile {space} int *at, int wanted, int zero");
        let look = if self.chance(20) {
            let name = self.name("look");
            self.definitions.push(format!("__attribute__((noinline)) int {name}({parameters}) {{\nreturn {look};\n}}"));
            format!("{name}(at, wanted, zero)")
        } else {
            look
        };
        let waiting = match self.rng.u32(..5) {
            0 => format!("for (;;) {{\nif ({look} == wanted) break;\n}}"),
            1 => format!("bool ready = false;\nwhile (!ready) ready = {look} >= wanted;"),
            2 => format!(
                "int found;\ndo {{\nfor (int j = 0; j <= zero; j++) found = {look};\n}} while (found != wanted);"
            ),
            _ => format!("while ({look} != wanted) {{}}"),
        };
        let (name, attribute) = (self.name("wait"), if self.chance(25) { "__attribute__((noinline)) " } else { "" });
        self.definitions.push(format!("{attribute}void {name}({parameters}) {{\n{waiting}\n}}"));
        format!("{name}({}, {value}, stride / 8);", word.address("int"))
    }
}
