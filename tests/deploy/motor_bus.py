"""Feetech STS3215 servos behind a pseudo-terminal, speaking their serial protocol."""

import os
import select
import threading
import tty

PING, READ, WRITE, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x82, 0x83
MODEL, MIN_POSITION, MAX_POSITION, TORQUE, GOAL, POSITION = 3, 9, 11, 40, 42, 56
"""Addresses in a servo's table of registers."""
STS3215 = 777


class MotorBus:
    """A servo with torque is at its goal at once. `torque_cuts` holds the positions at each loss of torque."""

    def __init__(self, calibration, steps):
        self.tables, self.torque_cuts = {}, []
        for name, motor in calibration.items():
            self.tables[motor["id"]] = bytearray(256)
            words = {MODEL: STS3215, MIN_POSITION: motor["range_min"], MAX_POSITION: motor["range_max"]}
            for address, value in (words | {POSITION: steps[name]}).items():
                self.tables[motor["id"]][address : address + 2] = value.to_bytes(2, "little")
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self.port, self._closed = os.ttyname(self._theirs), False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def steps(self):
        return [int.from_bytes(table[POSITION : POSITION + 2], "little") for table in self.tables.values()]

    @property
    def has_torque(self):
        return any(table[TORQUE] for table in self.tables.values())

    def close(self):
        self._closed = True
        self._thread.join()
        os.close(self._ours)
        os.close(self._theirs)

    def _serve(self):
        data = b""
        while not self._closed:
            if select.select([self._ours], [], [], 0.05)[0]:
                data += os.read(self._ours, 4096)
            while len(data) > 3 and len(data) >= 4 + data[3]:
                packet, data = data[2 : 4 + data[3]], data[4 + data[3] :]
                assert sum(packet) % 256 == 255, "a packet's checksum is wrong"
                self._answer(packet[0], packet[2], packet[3:-1])

    def _answer(self, motor, instruction, parameters):
        if instruction == SYNC_READ:
            address, size, *motors = parameters
            for each in motors:
                self._reply(each, self.tables[each][address : address + size])
        elif instruction == SYNC_WRITE:
            address, size = parameters[:2]
            for start in range(2, len(parameters), size + 1):
                self._write(parameters[start], address, parameters[start + 1 : start + 1 + size])
        elif instruction == READ:
            self._reply(motor, self.tables[motor][parameters[0] : parameters[0] + parameters[1]])
        else:
            if instruction == WRITE:
                self._write(motor, parameters[0], parameters[1:])
            self._reply(motor, b"")

    def _write(self, motor, address, values):
        table = self.tables[motor]
        had_torque = table[TORQUE]
        table[address : address + len(values)] = values
        if table[TORQUE]:
            table[POSITION : POSITION + 2] = table[GOAL : GOAL + 2]
        elif had_torque:
            self.torque_cuts.append(self.steps)

    def _reply(self, motor, values):
        body = bytes([motor, len(values) + 2, 0, *values])
        os.write(self._ours, b"\xff\xff" + body + bytes([~sum(body) % 256]))
