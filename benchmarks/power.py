"""Rewrites the table of docs/low-power.md: the estimated duty cycle and current of each board that has `power`.

python benchmarks/power.py
"""

from doc_tables import update_table

import harklet


def main() -> None:
    model, rows = harklet.load_model("ready"), []
    for board in harklet.list_boards():
        if board.power:
            cells = [f"{row.duty_cycle:.1%}, {row.current_ma:.2f} mA" for row in harklet.estimate_power(model, board)]
            rows.append([f"`{board.name}`", f"{board.power.active_ma:g}, {board.power.idle_ma:g} mA", *cells])
    update_table("low-power.md", ["Board", "Awake, asleep", "Quiet", "Noise", "Speech"], rows)


if __name__ == "__main__":
    main()
