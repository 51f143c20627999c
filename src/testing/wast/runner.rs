//! Carrying out one directive after another.

use anyhow::{Result, anyhow};
use rustc_hash::FxHashMap;
use wast::token::Id;
use wast::{QuoteWat, WastDirective, WastExecute, WastInvoke, WastRet};

use super::values::{self, Pattern};
use super::{Setback, spectest};
use crate::codegen::Addressing;
use crate::decode;
use crate::driver::rewrite;
use crate::ir::{Import, Program, World};
use crate::load::instance::{Extern, InstanceId, MemoryCount, Store, Trapped, Unlinkable, Value};
use crate::runtime::abi::Trap;
use crate::settings::Settings;

pub type Outcome<T = ()> = Result<T, Setback>;

/// What an action did, once it could be tried: its results, or the error that stopped it.
pub type Attempt<T = Vec<Value>> = Result<T>;

fn fail<T>(reason: impl ToString) -> Outcome<T> {
    Err(Setback::Failed(reason.to_string()))
}

/// Modules or instances by their names in the script, and under `None` the latest. One that could not be
/// made is kept as its setback, which every use of it shares.
type Scope<'a, T> = FxHashMap<Option<&'a str>, Outcome<T>>;

fn bind<'a, T: Clone>(scope: &mut Scope<'a, T>, name: Option<Id<'a>>, made: Outcome<T>) -> Outcome {
    scope.insert(name.map(|id| id.name()), made.clone());
    scope.insert(None, made.clone());
    made.map(drop)
}

fn find<'a, T: Clone>(scope: &Scope<'a, T>, name: Option<Id<'a>>) -> Outcome<T> {
    let name = name.map(|id| id.name());
    scope.get(&name).cloned().unwrap_or_else(|| match name {
        Some(name) => fail(format!("there is no module ${name}")),
        None => fail("there is no module yet"),
    })
}

pub struct Runner<'a> {
    settings: &'a Settings,
    addressing: Addressing,
    /// How each module is first rewritten by `opt`, if it is.
    round_trip: Option<&'a rewrite::Options>,
    store: Store,
    definitions: Scope<'a, Program>,
    instances: Scope<'a, InstanceId>,
    /// The instances that modules can import from.
    registered: FxHashMap<&'a str, Outcome<InstanceId>>,
}

impl<'a> Runner<'a> {
    pub fn new(
        settings: &'a Settings,
        addressing: Addressing,
        round_trip: Option<&'a rewrite::Options>,
    ) -> Result<Runner<'a>> {
        let mut store = Store::new(settings.clone())?;
        let spectest = spectest::instantiate(&mut store, settings)?;
        Ok(Runner {
            settings,
            addressing,
            round_trip,
            store,
            definitions: Scope::default(),
            instances: Scope::default(),
            registered: FxHashMap::from_iter([(spectest::NAME, Ok(spectest))]),
        })
    }

    pub fn run(&mut self, directive: WastDirective<'a>) -> Outcome {
        match directive {
            WastDirective::Module(module) => self.make_current(module.name(), self.decode(module)),
            WastDirective::ModuleDefinition(module) => {
                let (name, program) = (module.name(), self.decode(module));
                bind(&mut self.definitions, name, program)
            }
            WastDirective::ModuleInstance { instance, module, .. } => {
                self.make_current(instance, find(&self.definitions, module))
            }
            WastDirective::Register { name, module, .. } => {
                let instance = find(&self.instances, module);
                self.registered.insert(name, instance.clone());
                instance.map(drop)
            }
            WastDirective::Invoke(call) => Ok(self.invoke(call)?.map(drop)?),
            WastDirective::AssertReturn { exec, results, .. } => {
                expect_results(&self.execute(exec)??, &results)
            }
            WastDirective::AssertTrap { exec, message, .. } => expect_trap(self.execute(exec)?, message),
            WastDirective::AssertExhaustion { call, message, .. } => expect_trap(self.invoke(call)?, message),
            WastDirective::AssertMalformed { module, message, .. }
            | WastDirective::AssertInvalid { module, message, .. } => match self.decode(module) {
                Ok(_) => fail(format!("expected \"{message}\", but the module was accepted")),
                Err(_) => Ok(()),
            },
            WastDirective::AssertUnlinkable { module, message, .. } => {
                match self.execute(WastExecute::Wat(module))? {
                    Ok(_) => fail(format!("expected \"{message}\", but the module linked")),
                    Err(error) if error.is::<Unlinkable>() => Ok(()),
                    Err(error) => fail(format!("expected \"{message}\", got {error:#}")),
                }
            }
            WastDirective::AssertException { exec, .. } => {
                expect_trap(self.execute(exec)?, Trap::UncaughtException.message())
            }
            WastDirective::AssertSuspension { .. }
            | WastDirective::AssertInvalidCustom { .. }
            | WastDirective::AssertMalformedCustom { .. }
            | WastDirective::Thread(_)
            | WastDirective::Wait { .. } => Err(Setback::Skipped("an unsupported directive".into())),
        }
    }

    /// The memories of the script's own modules, which leaves out the two of `spectest`.
    pub fn memories_made(&self) -> MemoryCount {
        let all = self.store.memories_made();
        MemoryCount { based: all.based - 2, ..all }
    }

    fn decode(&self, mut module: QuoteWat) -> Outcome<Program> {
        let mut binary = module.encode().map_err(|error| anyhow!(error.message()))?;
        if let Some(options) = self.round_trip {
            binary = rewrite::optimize(&binary, options)?.bytes;
        }
        Ok(decode::program(&binary, World::Open, self.settings)?)
    }

    /// Instantiates `program` as the module that later directives mean when they name none.
    fn make_current(&mut self, name: Option<Id<'a>>, program: Outcome<Program>) -> Outcome {
        // The last one goes first if it is out of reach, so that the new one can have the fixed address.
        if let Some(Ok(last)) = self.instances.remove(&None) {
            let mut reachable = self.instances.values().chain(self.registered.values()).flatten();
            if !reachable.any(|&instance| instance == last) {
                self.store.release(last);
            }
        }
        let instance = program.and_then(|program| Ok(self.instantiate(program)??));
        bind(&mut self.instances, name, instance)
    }

    fn instantiate(&mut self, program: Program) -> Outcome<Attempt<InstanceId>> {
        let mut imports = vec![];
        for import in &program.module.imports {
            let Some(found) = self.resolve(import)? else {
                return Ok(Err(Unlinkable::unknown(import).into()));
            };
            imports.push(found);
        }
        Ok(self.store.instantiate(program, &imports, self.addressing))
    }

    fn resolve(&self, import: &Import) -> Outcome<Option<Extern>> {
        let exporter = self.registered.get(import.module.as_str()).cloned().transpose()?;
        Ok(exporter.and_then(|exporter| self.store.export(exporter, &import.name)))
    }

    fn export(&self, module: Option<Id<'a>>, name: &str) -> Outcome<Extern> {
        let export = self.store.export(find(&self.instances, module)?, name);
        export.map_or_else(|| fail(format!("the module exports nothing named \"{name}\"")), Ok)
    }

    fn execute(&mut self, action: WastExecute<'a>) -> Outcome<Attempt> {
        match action {
            WastExecute::Invoke(call) => self.invoke(call),
            WastExecute::Get { module, global, .. } => {
                Ok(self.store.global(self.export(module, global)?).map(|value| vec![value]))
            }
            WastExecute::Wat(module) => {
                let instance = self.instantiate(self.decode(QuoteWat::Wat(module))?)?;
                Ok(instance.map(|instance| self.store.release(instance)).map(|()| vec![]))
            }
        }
    }

    fn invoke(&mut self, call: WastInvoke<'a>) -> Outcome<Attempt> {
        let func = self.export(call.module, call.name)?;
        let args = call.args.iter().map(values::argument).collect::<Outcome<Vec<_>>>()?;
        Ok(self.store.call(func, &args))
    }
}

pub fn expect_results(found: &[Value], expected: &[WastRet]) -> Outcome {
    let expected = expected.iter().map(Pattern::new).collect::<Outcome<Vec<_>>>()?;
    let agree = expected.iter().zip(found).all(|(pattern, &value)| pattern.matches(value));
    if agree && expected.len() == found.len() {
        return Ok(());
    }
    fail(format!("expected {}, got {}", list(&expected), list(found)))
}

pub fn expect_trap(attempt: Attempt, expected: &str) -> Outcome {
    // A script may cut the wording short, or add a detail such as an index.
    let agrees = |wording: &str| wording.starts_with(expected) || expected.starts_with(wording);
    match attempt {
        Err(error) if error.downcast_ref().is_some_and(|it: &Trapped| agrees(it.trap.message())) => Ok(()),
        Err(error) => fail(format!("expected the trap \"{expected}\", got {error:#}")),
        Ok(results) => fail(format!("expected the trap \"{expected}\", got {}", list(&results))),
    }
}

fn list(items: &[impl ToString]) -> String {
    format!("({})", items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
}
