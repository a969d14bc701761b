//! Command buffers, whose runs of launches are graphs.

use weft_tests::{Cl, CommandBuffer, Kernel, Update, sys::*};

use crate::host_side::mocked;
use crate::replay_model::check_against_model;

const ECHO: &str = "kernel void echo(uint value) {}";

fn record_echoes(recorded: &CommandBuffer, echo: &Kernel, values: std::ops::Range<u32>) -> Vec<cl_mutable_command_khr> {
    let record = |value: u32| {
        echo.set(&[&value]);
        recorded.launch(echo.raw(), 1)
    };
    values.map(record).collect()
}

fn lines(values: impl IntoIterator<Item = u32>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

fn graph(values: impl IntoIterator<Item = u32>) -> String {
    "graph\n".to_owned() + &lines(values)
}

#[test]
fn random_buffers_do_what_their_commands_would() {
    let cl = crate::gpu::gpu();
    (0..4).for_each(|seed| check_against_model(&cl, seed, 700, 30));
}

#[test]
fn each_long_run_is_a_graph_and_copies_go_between() {
    let body = || {
        let cl = Cl::new();
        let echo = cl.kernel(ECHO);
        let source = cl.zeroed::<u32>(2);
        let target = cl.zeroed::<u32>(2);
        let recorded = CommandBuffer::new(cl.queue(), 0);
        record_echoes(&recorded, &echo, 0..520);
        recorded.try_copy(source.raw(), 0, target.raw(), 0, 8).unwrap();
        record_echoes(&recorded, &echo, 520..523);
        recorded.try_fill(source.raw(), 7u32, 4, 4).unwrap();
        recorded.finalize();
        for expected in [[0, 0], [0, 7]] {
            recorded.enqueue();
            assert_eq!(target.read(), expected);
        }
    };
    let replay = graph(0..512) + &graph(512..520) + &lines(520..523);
    mocked().env("MOCK_CALLS", "1").stdout(body, |output| assert_eq!(output, replay.repeat(2)));
}

#[test]
fn an_update_sets_only_its_own_node_and_only_for_later_replays() {
    let body = || {
        let cl = Cl::new();
        let recorded = CommandBuffer::new(cl.queue(), CL_COMMAND_BUFFER_MUTABLE_KHR);
        let handles = record_echoes(&recorded, &cl.kernel(ECHO), 0..8);
        recorded.finalize();
        recorded.enqueue();
        recorded.try_update(&[(handles[2], Update { arguments: &[(0, &99u32)], ..Update::default() })]).unwrap();
        recorded.enqueue();
        recorded.enqueue();
        cl.finish();
    };
    let expected = graph(0..8) + "update\n" + &graph([0, 1, 99, 3, 4, 5, 6, 7]).repeat(2);
    mocked().env("MOCK_CALLS", "1").stdout(body, |output| assert_eq!(output, expected));
}

#[test]
fn a_fault_in_a_recorded_launch_fails_the_buffer_s_event() {
    mocked().run(|| {
        let cl = Cl::new();
        let fault = cl.kernel("kernel void fault(uint value) {}");
        let recorded = CommandBuffer::new(cl.queue(), 0);
        record_echoes(&recorded, &fault, 0..8);
        recorded.finalize();
        let event = recorded.try_enqueue(cl.queue(), &[]).unwrap();
        // SAFETY: the list has one live event.
        assert_eq!(unsafe { clWaitForEvents(1, &event.raw()) }, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    });
}
