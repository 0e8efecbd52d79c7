"""The engine as a SimulEval agent: simuleval --agent-class espnet2_reina.serving.simuleval_agent.ReinaAgent"""

from argparse import ArgumentParser, Namespace

from simuleval.agents import AgentStates, ReadAction, SpeechToTextAgent, WriteAction
from simuleval.agents.actions import Action

from espnet2_reina.options import add_model_options, add_point_options, load_translator, stream_options
from espnet2_reina.streaming.state import joined
from espnet2_reina.streaming.stream import Stream


class StreamStates(AgentStates):
    def reset(self) -> None:
        super().reset()
        self.stream: Stream | None = None
        self.n_pushed = 0


class ReinaAgent(SpeechToTextAgent):
    def __init__(self, args: Namespace) -> None:
        super().__init__(args)
        self.translator = load_translator(args)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        parser.add_argument("--source-lang", help="the language spoken, such as fr (detected)")
        parser.add_argument("--target-lang", default="en", help="unless --tgt-lang lists one for each clip (en)")
        # SimulEval would take --latency as short for its own --latency-metrics.
        add_point_options(parser, lists=False, latency_flag="--target-latency")
        add_model_options(parser)

    def build_states(self) -> StreamStates:
        return StreamStates()

    def policy(self, states: StreamStates | None = None) -> Action:
        states = states or self.states
        if states.stream is None:
            target = states.tgt_lang or self.args.target_lang
            states.stream = self.translator.stream(self.args.source_lang, target, **stream_options(self.args))
        new, states.n_pushed = states.source[states.n_pushed :], len(states.source)
        words = states.stream.push(new, states.source_sample_rate) if new else []
        # There is no call after the last segment.
        if states.source_finished:
            return WriteAction(joined(words + states.stream.finish()), finished=True)
        return WriteAction(joined(words), finished=False) if words else ReadAction()
