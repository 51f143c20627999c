// Another design than the benchmark's: a filter behind a queue, and a serial port.
module queue(input clk, input rst, input put, input take, input [11:0] in, output [11:0] out, output empty);
  reg [11:0] slots [0:15];
  reg [4:0] head, tail;
  assign out = slots[head[3:0]];
  assign empty = head == tail;
  always @(posedge clk)
    if (rst) begin head <= 0; tail <= 0; end
    else begin
      if (put && tail - head != 5'd16) begin slots[tail[3:0]] <= in; tail <= tail + 1; end
      if (take && !empty) head <= head + 1;
    end
endmodule

module top(input clk, input rst, input put, input [11:0] sample, input [7:0] divisor, output line, output reg [19:0] sum);
  wire [11:0] oldest;
  wire empty;
  reg [11:0] taps [0:3];
  reg [21:0] frame;
  reg [7:0] ticks;
  wire idle = frame == 1;
  integer i;
  queue samples(clk, rst, put, idle, sample, oldest, empty);
  assign line = frame[0];
  always @(posedge clk)
    if (rst) begin frame <= 1; ticks <= 0; end
    else if (idle && !empty) begin
      for (i = 3; i > 0; i = i - 1) taps[i] <= taps[i - 1];
      taps[0] <= oldest;
      sum <= (taps[0] + taps[3]) * 23 + (taps[1] + taps[2]) * 105;
      frame <= {1'b1, sum, 1'b0};
    end else if (!idle) begin
      ticks <= ticks == divisor ? 0 : ticks + 1;
      if (ticks == divisor) frame <= frame >> 1;
    end
endmodule
