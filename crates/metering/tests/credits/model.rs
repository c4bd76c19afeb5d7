//! Replicas lease, spend, give back and die in any order, beside a model that only counts.

use jiff::Timestamp;
use metering::{Block, Lease, Period, Plan, Pool, Reservation};
use proptest::{prelude::*, test_runner::RngSeed};

const REPLICAS: usize = 3;

#[derive(Debug, Clone)]
enum Step {
    Reserve,
    Post,
    Release,
    GiveBack,
    Die,
    TopUp(u64),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        12 => Just(Step::Reserve),
        8 => Just(Step::Post),
        2 => Just(Step::Release),
        2 => Just(Step::GiveBack),
        1 => Just(Step::Die),
        1 => (0..5u64).prop_map(Step::TopUp),
    ]
}

struct Replica {
    lease: usize,
    block: Block,
    open: Vec<Reservation>,
}

impl Replica {
    fn start(leases: &mut Vec<Lease>) -> Self {
        let holder = leases.len().to_string();
        leases.push(Lease { holder, granted: 0, spent: 0, expires: Timestamp::MAX, closed: false });
        Self { lease: leases.len() - 1, block: Block::default(), open: Vec::new() }
    }

    fn reserve(&mut self, pool: &Pool, plan: &Plan, leases: &mut [Lease]) -> bool {
        let reserved = self.block.reserve().or_else(|| {
            let grant = pool.balance(plan, leases).next_block();
            leases[self.lease].granted += grant;
            self.block.add(grant);
            self.block.reserve()
        });
        reserved.map(|credit| self.open.push(credit)).is_some()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_pool_is_never_overdrawn_and_loses_no_credit(
        credits in 0..60u64,
        overage in 0..4u64,
        steps in prop::collection::vec((0..REPLICAS, step()), 0..300),
    ) {
        let plan = Plan { credits: Some(credits), overage, ..Plan::default() };
        let mut pool = Pool::new(Period::from_number(0));
        let mut leases = Vec::new();
        let mut replicas: Vec<_> = (0..REPLICAS).map(|_| Replica::start(&mut leases)).collect();
        let (mut limit, mut used) = (credits + overage, 0);

        for (index, step) in steps {
            let replica = &mut replicas[index];
            match step {
                Step::Reserve => drop(replica.reserve(&pool, &plan, &mut leases)),
                Step::Post => if let Some(credit) = replica.open.pop() {
                    credit.post();
                    leases[replica.lease].spent += 1;
                    used += 1;
                },
                Step::Release => drop(replica.open.pop()),
                Step::GiveBack => leases[replica.lease].granted -= replica.block.drain(),
                Step::Die => {
                    leases[replica.lease].closed = true;
                    *replica = Replica::start(&mut leases);
                }
                Step::TopUp(amount) => {
                    pool.top_up(amount);
                    limit += amount;
                }
            }
            let open = replicas.iter().map(|replica| replica.open.len() as u64).sum::<u64>();
            let balance = pool.balance(&plan, &leases);
            prop_assert!(used + open <= limit);
            prop_assert_eq!((balance.used, balance.remaining()), (used, Some(limit - used)));
            for replica in &replicas {
                prop_assert_eq!(replica.block.is_settled(), leases[replica.lease].unspent() == 0);
            }
        }

        // Once the others let go, one replica can reserve exactly what is left.
        for mut replica in replicas {
            replica.open.clear();
            leases[replica.lease].granted -= replica.block.drain();
        }
        let mut last = Replica::start(&mut leases);
        while last.reserve(&pool, &plan, &mut leases) {}
        prop_assert_eq!(last.open.len() as u64, limit - used);
    }
}
