//! Both parties in one process, against the clear arithmetic.

mod jobs;
mod operations;
mod pace;
mod privacy;
mod queries;
mod work;

use crate::MemoryChannel;

/// Runs the two servers at once, each owning its end of a channel so that a failure of one ends the other.
fn both<C: Send, A: Send>(
    cloud: impl FnOnce(MemoryChannel) -> C + Send,
    trust_agent: impl FnOnce(MemoryChannel) -> A + Send,
) -> (C, A) {
    let (cloud_end, agent_end) = MemoryChannel::pair();
    std::thread::scope(|scope| {
        let trust_agent = scope.spawn(|| trust_agent(agent_end));
        (cloud(cloud_end), trust_agent.join().unwrap())
    })
}
