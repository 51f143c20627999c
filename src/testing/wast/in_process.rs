//! Carrying out directives with instances in this process, where every module's world is open.

use std::rc::Rc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasmparser::Parser;
use wast::token::Id;
use wast::{QuoteWat, WastExecute};

use super::component::{invoke, provide};
use super::directive::{self, Attempt, Directive, expect_refusal, no_export};
use super::outcome::{Outcome, fail, skip};
use super::scope::Scope;
use super::spectest;
use super::values::{self, Observed};
use crate::codegen::Addressing;
use crate::component::{self, Entry, Linked};
use crate::debug::{Lines, Source};
use crate::decode;
use crate::driver::input::Input;
use crate::driver::rewrite;
use crate::ir::{Import, Program, World};
use crate::load::instance::{Extern, InstanceId, MemoryCount, Store, Unlinkable};
use crate::settings::Settings;

#[derive(Clone)]
enum Decoded {
    Module {
        program: Rc<Program>,
        source: Rc<Source>,
    },
    /// It is valid, and is linked when it is instantiated.
    Component(Rc<[u8]>),
}

pub struct InProcess<'a> {
    settings: &'a Settings,
    addressing: Addressing,
    /// How each module is first rewritten by `opt`, if it is.
    round_trip: Option<rewrite::Options>,
    store: Store,
    definitions: Scope<'a, Decoded>,
    instances: Scope<'a, InstanceId>,
    /// The instances that are components.
    components: FxHashMap<InstanceId, Linked>,
    /// The instances that modules can import from.
    registered: FxHashMap<&'a str, Outcome<InstanceId>>,
    /// Whether `spectest` has been instantiated, which waits for the first import from it.
    has_spectest: bool,
}

impl<'a> InProcess<'a> {
    pub fn new(
        settings: &'a Settings,
        addressing: Addressing,
        round_trip: Option<rewrite::Options>,
    ) -> Result<InProcess<'a>> {
        Ok(InProcess {
            settings,
            addressing,
            round_trip,
            store: Store::new(settings.clone())?,
            definitions: Scope::new(),
            instances: Scope::new(),
            components: FxHashMap::default(),
            registered: FxHashMap::default(),
            has_spectest: false,
        })
    }

    pub fn run(&mut self, directive: Directive<'a>) -> Outcome {
        match directive {
            Directive::Module(module) => self.make_latest(module.name(), self.decode(module)),
            Directive::Definition(module) => self.definitions.bind(module.name(), self.decode(module)),
            Directive::Instance { name, definition } => {
                self.make_latest(name, self.definitions.find(definition))
            }
            Directive::Register { name, instance } => {
                let instance = self.instances.find(instance);
                self.registered.insert(name, instance.clone());
                instance.map(drop)
            }
            Directive::Action(WastExecute::Invoke(call), expectation)
                if let Ok(instance) = self.instances.find(call.module)
                    && let Some(linked) = self.components.get(&instance) =>
            {
                invoke(&mut self.store, instance, linked, &call, &expectation)
            }
            Directive::Action(action, expectation) => expectation.judge(self.execute(action)?),
            Directive::Refusal { module, message } => expect_refusal(self.decode(module), message),
            Directive::Unlinkable { module, message } => match self.instantiate_unnamed(module)? {
                Ok(_) => fail(format!("expected \"{message}\", but the module linked")),
                Err(error) if error.is::<Unlinkable>() => Ok(()),
                Err(error) => fail(format!("expected \"{message}\", got {error:#}")),
            },
            Directive::Unsupported => skip("an unsupported directive"),
        }
    }

    /// The memories of the script's own modules.
    pub fn memories_made(&self) -> MemoryCount {
        let mut count = self.store.memories_made();
        if self.has_spectest {
            count.based -= spectest::MEMORY_COUNT;
        }
        count
    }

    fn decode(&self, mut module: QuoteWat) -> Outcome<Decoded> {
        let mut binary = directive::encode(&mut module)?;
        if let Some(options) = &self.round_trip {
            binary = rewrite::optimize(&binary, options)?.bytes;
        }
        if Parser::is_component(&binary) {
            component::validate(&binary)?;
            return Ok(Decoded::Component(binary.into()));
        }
        let program = Rc::new(decode::program(&binary, World::Open, self.settings)?);
        Ok(Decoded::Module { program, source: Rc::new(Source::read(&binary)) })
    }

    /// Instantiates `module` as the one that later directives mean when they name none.
    fn make_latest(&mut self, name: Option<Id<'a>>, module: Outcome<Decoded>) -> Outcome {
        // The previous instance goes first, so that the new one can have the fixed address.
        if let Some(previous) = self.instances.take_latest()
            && !self.has_a_name(previous)
        {
            self.release(previous);
        }
        let instance = module.and_then(|module| Ok(self.instantiate(module)??));
        self.instances.bind(name, instance)
    }

    fn release(&mut self, instance: InstanceId) {
        self.store.release(instance);
        self.components.remove(&instance);
    }

    fn has_a_name(&self, instance: InstanceId) -> bool {
        self.instances.named().chain(self.registered.values().flatten()).any(|&named| named == instance)
    }

    fn instantiate(&mut self, decoded: Decoded) -> Outcome<Attempt<InstanceId>> {
        let binary = match decoded {
            Decoded::Module { program, source } => return self.load(Rc::unwrap_or_clone(program), &source),
            Decoded::Component(binary) => binary,
        };
        let input = Input::new(&binary, Entry::All, self.settings)?;
        if input.linked.as_ref().is_some_and(|linked| !linked.unknown_imports.is_empty()) {
            return skip("a component with imports");
        }
        let attempt =
            self.load(input.decode(World::Open, self.settings)?, &input.source(Lines::FromDwarf))?;
        if let (Ok(instance), Some(linked)) = (&attempt, input.linked) {
            self.components.insert(*instance, linked);
        }
        Ok(attempt)
    }

    fn load(&mut self, program: Program, source: &Source) -> Outcome<Attempt<InstanceId>> {
        let mut imports = vec![];
        for import in &program.module.imports {
            let Some(found) = self.resolve(import)? else {
                return Ok(Err(Unlinkable::unknown(import).into()));
            };
            imports.push(found);
        }
        Ok(self.store.instantiate(program, source, &imports, self.addressing))
    }

    /// Instantiates a module that no later directive can use.
    fn instantiate_unnamed(&mut self, module: QuoteWat) -> Outcome<Attempt> {
        let attempt = self.instantiate(self.decode(module)?)?;
        if let Ok(instance) = attempt {
            self.release(instance);
        }
        Ok(attempt.map(|_| vec![]))
    }

    fn resolve(&mut self, import: &Import) -> Outcome<Option<Extern>> {
        if let Some(trap) = provide(&mut self.store, import) {
            return Ok(Some(trap));
        }
        if import.module == spectest::NAME && !self.registered.contains_key(spectest::NAME) {
            let instance = spectest::instantiate(&mut self.store, self.settings)?;
            self.registered.insert(spectest::NAME, Ok(instance));
            self.has_spectest = true;
        }
        let Some(exporter) = self.registered.get(import.module.as_str()) else { return Ok(None) };
        Ok(self.store.export(exporter.clone()?, &import.name))
    }

    fn export(&self, instance: Option<Id<'a>>, name: &str) -> Outcome<Extern> {
        match self.store.export(self.instances.find(instance)?, name) {
            Some(export) => Ok(export),
            None => no_export(name),
        }
    }

    fn execute(&mut self, action: WastExecute<'a>) -> Outcome<Attempt> {
        let results = match action {
            WastExecute::Wat(module) => return self.instantiate_unnamed(QuoteWat::Wat(module)),
            WastExecute::Get { module, global, .. } => {
                self.store.global(self.export(module, global)?).map(|value| vec![value])
            }
            WastExecute::Invoke(call) => {
                let func = self.export(call.module, call.name)?;
                self.store.call(func, &values::arguments(&call.args)?)
            }
        };
        Ok(results.map(|values| values.into_iter().map(Observed::Value).collect()))
    }
}
