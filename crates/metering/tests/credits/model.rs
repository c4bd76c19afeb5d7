//! Replicas lease, spend, give back, die and change month in any order, beside a model that only
//! counts.

use jiff::Timestamp;
use metering::{Block, Lease, Period, Plan, Pool, Reservation};
use proptest::{prelude::*, test_runner::RngSeed};

const REPLICAS: usize = 3;
const MONTHS: usize = 3;

#[derive(Debug, Clone)]
enum Step {
    Reserve,
    Post,
    Release,
    GiveBack,
    Die,
    TopUp(u64),
    /// This replica's clock alone moves to a month, later or earlier.
    SetClock(usize),
}

fn step(months: usize) -> impl Strategy<Value = Step> {
    prop_oneof![
        12 => Just(Step::Reserve),
        8 => Just(Step::Post),
        2 => Just(Step::Release),
        2 => Just(Step::GiveBack),
        1 => Just(Step::Die),
        1 => (0..9u64).prop_map(Step::TopUp),
        2 => (0..months).prop_map(Step::SetClock),
    ]
}

/// What a database would hold.
struct Store {
    plan: Plan,
    pool: Pool,
    /// By month, and then by replica. A dead replica's lease moves to the end.
    leases: [Vec<Lease>; MONTHS],
}

impl Store {
    fn roll_to(&mut self, month: usize) {
        let of = |period: Period| &self.leases[period.number() as usize];
        let period = Period::from_number(month as i32);
        self.pool = self.pool.roll(period, &self.plan, of(self.pool.period()));
        for period in self.pool.unsettled() {
            self.pool.settle(period, of(period));
        }
    }
}

fn new_lease() -> Lease {
    Lease { holder: String::new(), granted: 0, spent: 0, expires: Timestamp::MAX, closed: false }
}

#[derive(Default)]
struct Replica {
    number: usize,
    month: usize,
    blocks: [Block; MONTHS],
    /// The calls in flight, each with the month that it began in.
    open: Vec<(usize, Reservation)>,
}

impl Replica {
    fn reserve(&mut self, store: &mut Store) -> bool {
        let (month, block) = (self.month, &self.blocks[self.month]);
        let reserved = block.reserve().or_else(|| {
            store.roll_to(month);
            let grant = store.pool.balance(&store.plan, &store.leases[month]).next_block();
            store.leases[month][self.number].granted += grant;
            block.add(grant);
            block.reserve()
        });
        reserved.map(|credit| self.open.push((month, credit))).is_some()
    }

    fn give_back(&self, store: &mut Store) {
        for (block, leases) in self.blocks.iter().zip(&mut store.leases) {
            leases[self.number].granted -= block.drain();
        }
    }

    fn die(&mut self, store: &mut Store) {
        for leases in &mut store.leases {
            let old = std::mem::replace(&mut leases[self.number], new_lease());
            leases.push(Lease { closed: true, ..old });
        }
        *self = Self { number: self.number, month: self.month, ..Self::default() };
    }
}

fn check(plan: Plan, steps: Vec<(usize, Step)>) -> Result<(), TestCaseError> {
    let monthly = plan.credits.unwrap() + plan.overage;
    let leases = std::array::from_fn(|_| vec![new_lease(); REPLICAS]);
    let mut store = Store { plan, pool: Pool::new(Period::from_number(0)), leases };
    let mut replicas: Vec<_> =
        (0..REPLICAS).map(|number| Replica { number, ..Replica::default() }).collect();
    let (mut top_ups, mut used) = (0, [0_u64; MONTHS]);
    let beyond_plan =
        |calls: [u64; MONTHS]| calls.iter().map(|calls| calls.saturating_sub(monthly)).sum::<u64>();

    for (index, step) in steps {
        let replica = &mut replicas[index];
        match step {
            Step::Reserve => drop(replica.reserve(&mut store)),
            Step::Post => {
                if let Some((month, credit)) = replica.open.pop() {
                    credit.post();
                    store.leases[month][index].spent += 1;
                    used[month] += 1;
                }
            }
            Step::Release => drop(replica.open.pop()),
            Step::GiveBack => replica.give_back(&mut store),
            Step::Die => replica.die(&mut store),
            Step::TopUp(amount) => {
                store.roll_to(replica.month);
                store.pool.top_up(amount);
                top_ups += amount;
            }
            Step::SetClock(month) => replica.month = month,
        }
        let mut running = used;
        for replica in &replicas {
            replica.open.iter().for_each(|(month, _)| running[*month] += 1);
            for (block, leases) in replica.blocks.iter().zip(&store.leases) {
                prop_assert_eq!(block.is_settled(), leases[replica.number].unspent() == 0);
            }
        }
        prop_assert!(beyond_plan(running) <= top_ups, "{running:?} calls on {top_ups} top-ups");
    }

    // Once the others let go, one replica can reserve exactly what is left.
    for replica in &mut replicas {
        replica.open.clear();
        replica.give_back(&mut store);
    }
    let last = &mut replicas[0];
    let (used_before, month) = (used[last.month], last.month);
    while last.reserve(&mut store) {
        used[month] += 1;
    }
    prop_assert!(used[month] >= monthly);
    prop_assert_eq!(beyond_plan(used), top_ups);
    prop_assert_eq!(store.pool.balance(&store.plan, &store.leases[month]).used, used_before);
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_pool_is_never_overdrawn_and_loses_no_credit(
        credits in 0..60u64,
        overage in 0..4u64,
        steps in prop::collection::vec((0..REPLICAS, step(1)), 0..300),
    ) {
        check(Plan { credits: Some(credits), overage, ..Plan::default() }, steps)?;
    }

    /// With no overage, which is used after top-ups and so would make the model a second `Pool`.
    #[test]
    fn nor_when_months_end_under_load_and_clocks_disagree(
        credits in 0..20u64,
        steps in prop::collection::vec((0..REPLICAS, step(MONTHS)), 0..400),
    ) {
        check(Plan { credits: Some(credits), ..Plan::default() }, steps)?;
    }
}
