% Writes the MATLAB sample: octave make.m
mdp.P = {sparse([.1 .9 0; .1 0 .9; .1 0 .9]), [1 0 0; 1 0 0; 1 0 0]};
mdp.R = {[0; 0; 4], [0; 1; 2]};
mdp.actions = {'wait', 'cut'};
mdp.states = {'young'; 'mid'; 'old'};
T = 50;
save('-v7', 'struct.mat', 'mdp', 'T');
