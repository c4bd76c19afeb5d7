//! Four workers spend one pool to the last credit, and take its lock only to lease a block.

use std::sync::Mutex;

use jiff::Timestamp;
use metering::{Block, Lease, Period, Plan, Pool};

fn main() {
    let plan = Plan { credits: Some(50_000), ..Plan::default() };
    let pool = Pool::new(Period::of(Timestamp::now()));
    let leases = Mutex::new(Vec::new());

    let work = |holder: &str| {
        let (block, mut calls) = (Block::default(), 0);
        loop {
            while let Some(credit) = block.reserve() {
                calls += 1;
                credit.post();
            }
            let mut leases = leases.lock().expect("no worker panics");
            let granted = pool.balance(&plan, &leases).next_block();
            if granted == 0 {
                return println!("{holder} made {calls} calls");
            }
            let (holder, expires) = (holder.to_owned(), Timestamp::MAX);
            leases.push(Lease { holder, granted, spent: 0, expires, closed: false });
            block.add(granted);
        }
    };
    std::thread::scope(|scope| {
        for holder in ["a", "b", "c", "d"] {
            scope.spawn(move || work(holder));
        }
    });
}
