//! Locks, and other ways in which plain memory is handed from one work-item to another.

use super::{
    Generator,
    atomics::hash,
    sharing::{Word, reset},
    statements::Flow,
    types::UINT,
};
use crate::{capabilities::Capability, memory::GROUP_WORDS};

/// The text of a lock's operations.
struct Protocol {
    /// Tries once, and tells whether it got the lock.
    attempt: String,
    /// What follows the attempt that succeeds.
    acquired: String,
    release: String,
    /// Whether the guarded words are reached through pointers to `volatile`.
    is_volatile: bool,
}

impl Generator<'_> {
    pub fn lock(&mut self, flow: &Flow) -> String {
        let runs_once = flow.together && flow.depth == 0;
        if runs_once && self.group_words < GROUP_WORDS && self.device.has(Capability::OrderedAtomics) && self.chance(15)
        {
            return self.last_group();
        }
        if flow.together && self.device.has(Capability::Cpu) && self.chance(8) {
            return self.ticket_lock();
        }
        if self.device.has(Capability::Cpu) && self.chance(8) {
            return self.two_sections();
        }
        let is_groups_own = flow.together && self.chance(45);
        let [lock, total, check] = if is_groups_own { self.group_words() } else { [(); 3].map(|()| self.counter()) };
        let protocol = self.protocol(&lock);
        let [total_place, check_place] = [&total, &check].map(|word| match protocol.is_volatile {
            true => format!("*{}", word.address("uint")),
            false => word.place.clone(),
        });
        let section = format!(
            "{}\nuint old = {total_place};\n{total_place} = old + amount;\n{check_place} += {} - {};\n{}",
            protocol.acquired,
            hash("old + amount"),
            hash("old"),
            protocol.release
        );

        let is_one_of_group = self.has_groups() && !is_groups_own && self.chance(30);
        // On a GPU, the holder of a plain lock may wait at the loop's end for the neighbours who wait for it.
        let is_alone = is_one_of_group || self.launch.range.group.is_some() && self.launch.group_size() == 1;
        let may_spin = is_alone || self.device.has(Capability::Cpu);
        let attempt = &protocol.attempt;
        let locked = match self.rng.u32(..if may_spin { 12 } else { 5 }) {
            // The state is in memory.
            3 => format!(
                "int done[2] = {{0, 0}};\nwhile (!done[amount & 1]) {{\nif ({attempt}) {{\n{section}\n\
                 done[amount % 2] = 1;\n}}\n}}"
            ),
            4 => format!("for (int left = 2; left > 0;) {{\nif ({attempt}) {{\n{section}\nleft--;\n}}\n}}"),
            5 => format!(
                "for (uint pause = 1; !({attempt}); pause = pause % 4 + 1) {{\n\
                 for (volatile int j = 0; j < pause; j++) {{}}\n}}\n{section}"
            ),
            0 | 1 => {
                format!("bool done = false;\nwhile (!done) {{\nif ({attempt}) {{\n{section}\ndone = true;\n}}\n}}")
            }
            2 => format!("bool got;\ndo {{\ngot = {attempt};\nif (got) {{\n{section}\n}}\n}} while (!got);"),
            6 => format!("for (;;) {{\nif ({attempt}) {{\n{section}\nbreak;\n}}\n}}"),
            7 => format!("do {{\nwhile ({} != 0) {{}}\n}} while (!({attempt}));\n{section}", self.atomic_load(&lock)),
            _ => format!("while (!({attempt})) {{}}\n{section}"),
        };
        let locked = if attempt.contains("seen") { format!("uint seen;\n{locked}") } else { locked };
        let amount = self.expression(UINT, false, 0);
        let locked = self.perhaps_called(&locked, &amount, [&lock, &total, &check]);
        let locked = if is_one_of_group { format!("if (lid == 0) {{\n{locked}\n}}") } else { self.guarded(&locked) };
        if !is_groups_own {
            return locked;
        }
        let (setup, barrier) = (reset(&[(&lock, "0"), (&total, "0"), (&check, "0")]), lock.space.barrier());
        format!("{setup}{locked}\n{barrier}\n{} += {} * 3u + {};", self.target(), total.place, check.place)
    }

    fn protocol(&mut self, lock: &Word) -> Protocol {
        if self.device.has(Capability::OrderedAtomics) && self.chance(40) {
            let (address, scope) = (lock.address("atomic_uint"), lock.scope());
            let function = self.pick(&["exchange", "fetch_or"]);
            return Protocol {
                attempt: format!("atomic_{function}_explicit({address}, 1u, memory_order_acquire, {scope}) == 0"),
                acquired: String::new(),
                release: format!("atomic_store_explicit({address}, 0u, memory_order_release, {scope});"),
                is_volatile: false,
            };
        }
        let (address, fence) = (lock.address("uint"), format!("mem_fence({});", lock.space.fence()));
        let attempt = match self.rng.u32(..7) {
            // Like a lock-free retry, it expects what it has just read.
            3 => {
                format!("(seen = atomic_add({address}, 0u), atomic_cmpxchg({address}, seen, 1u) == seen && seen == 0)")
            }
            0 => format!("atomic_xchg({address}, 1u) == 0"),
            1 => format!("(atomic_or({address}, 1u) & 1) == 0"),
            2 => format!("atomic_max({address}, 1u) == 0"),
            _ => format!("atomic_cmpxchg({address}, 0u, 1u) == 0"),
        };
        let release = format!("{fence}\natomic_{}({address}, 0u);", self.pick(&["xchg", "xchg", "and"]));
        Protocol { attempt, acquired: fence, release, is_volatile: true }
    }

    /// A fair lock within a group.
    fn ticket_lock(&mut self) -> String {
        let [tickets, serving, total] = self.group_words();
        let setup = reset(&[(&tickets, "0"), (&serving, "0"), (&total, "0")]);
        let (fence, load) = (format!("mem_fence({});", total.space.fence()), self.atomic_load(&serving));
        let (amount, barrier) = (self.expression(UINT, false, 0), total.space.barrier());
        let locked = self.guarded(&format!(
            "uint ticket = atomic_inc(&{});\nwhile ({load} != ticket) {{}}\n{fence}\n*{} += {amount} + ticket;\n\
             {fence}\natomic_inc(&{});",
            tickets.place,
            total.address("uint"),
            serving.place
        ));
        format!("{setup}{locked}\n{barrier}\n{} += {};", self.target(), total.place)
    }

    /// Others take a fair lock between two critical sections, so `restrict` must carry no value into the second.
    fn two_sections(&mut self) -> String {
        let [tickets, serving, total] = [(); 3].map(|()| self.counter().place);
        let (name, attribute, fence) =
            (self.name("twice"), "__attribute__((noinline))", "mem_fence(CLK_GLOBAL_MEM_FENCE);");
        let lock = "global uint *tickets, global uint *serving";
        let section = format!("{name}_take(tickets, serving);\n*total += amount;\n{name}_give(serving);");
        self.definitions.extend([
            format!(
                "{attribute} void {name}_take({lock}) {{\nuint ticket = atomic_inc(tickets);\n\
                 while (atomic_or(serving, 0u) != ticket) {{}}\n{fence}\n}}"
            ),
            format!("{attribute} void {name}_give(global uint *serving) {{\n{fence}\natomic_inc(serving);\n}}"),
            format!(
                "{attribute} void {name}({lock}, global uint *restrict total, uint amount) {{\n{section}\n{section}\n}}"
            ),
        ]);
        let amount = self.expression(UINT, false, 0);
        self.guarded(&format!("{name}(&{tickets}, &{serving}, &{total}, {amount});"))
    }

    /// Lines that use `amount` and the words, as they are or as a call of a function that holds them.
    fn perhaps_called(&mut self, lines: &str, amount: &str, words: [&Word; 3]) -> String {
        if self.chance(70) {
            return format!("uint amount = {amount};\n{lines}");
        }
        let (name, space) = (self.name("locked"), words[0].space.name());
        let mut body = lines.to_owned();
        for (word, parameter) in words.iter().zip(["lock", "total", "check"]) {
            body = body.replace(&word.place, &format!("*{parameter}"));
        }
        // `restrict` must not carry a value from one critical section into the next.
        let (qualifier, body) = match self.chance(50) {
            true => ("restrict ", format!("{{\n{body}\n}}\n{{\n{body}\n}}")),
            false => ("", body),
        };
        self.definitions.push(format!(
            "__attribute__((noinline)) void {name}({space} uint *lock, {space} uint *{qualifier}total, \
             {space} uint *{qualifier}check, uint amount) {{\n{body}\n}}"
        ));
        format!("{name}(&{}, &{}, &{}, {amount});", words[0].place, words[1].place, words[2].place)
    }

    /// Each group leaves a value, and the last to arrive adds them up.
    fn last_group(&mut self) -> String {
        let (arrived, total) = (self.counter(), self.counter().place);
        let (slot, value) = (self.group_words, self.expression(UINT, false, 0));
        self.group_words += 1;
        format!(
            "if (lid == 0) {{\ngroup_words[group * {GROUP_WORDS} + {slot}] = {value};\n\
             if (atomic_fetch_add_explicit({}, 1u, memory_order_acq_rel, memory_scope_device) == groups - 1)\n\
             for (uint j = 0; j < groups; j++) {total} += group_words[j * {GROUP_WORDS} + {slot}] * (j + 1);\n}}",
            arrived.address("atomic_uint")
        )
    }
}
